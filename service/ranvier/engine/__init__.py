"""Admission, deadlines and metrics, for every way in. It works by callbacks: a request needs no task or future."""
