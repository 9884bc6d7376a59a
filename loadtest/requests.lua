-- Makes wrk send prepared requests in turn. Its argument is a file of them, each after a line with its length.
local requests, turn = {}, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    requests[#requests + 1] = file:read(tonumber(length))
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  io.write(string.format("\n%d %d %d %f\n", summary.requests, summary.errors.status, summary.duration, latency:percentile(50)))
end
