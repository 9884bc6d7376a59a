"""Generated pictures: shapes that the data sets lack, and the mess of real paper."""
