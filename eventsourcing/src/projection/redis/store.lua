-- Every operation on a read model in Redis. KEYS[1] is its hash of generations:
--   last        the highest generation number so far
--   live, next  generation numbers
--   <number>    "<version> <position> <commit id>", or "dirty" while it is being written
-- A generation's keys are KEYS[1]:<number>:<name>. KEYS[1]:held names a generation that must not be written.
-- KEYS[1]:swept lists the generations that existed when old keys were last deleted.
-- A trial is a generation that is only used for comparing. The sorted set KEYS[1]:trials holds when each expires.
local meta, trials, operation = KEYS[1], KEYS[1] .. ':trials', ARGV[1]
local TRIAL_SECS, LARGE = 300, 1000

-- The read model's own commands, which must not answer nil or false. In a read, they may use the position `reached`.
local OWN, reached = {}, nil
-- OWN COMMANDS

-- Runs the commands from ARGV[first] on. Each is its argument count, its name, its key's name and its arguments.
local function run(number, first)
  local prefix, answers = meta .. ':' .. number .. ':', {}
  while first <= #ARGV do
    local last = first + 2 + tonumber(ARGV[first])
    local name, key = ARGV[first + 1], prefix .. ARGV[first + 2]
    answers[#answers + 1] = OWN[name] and OWN[name](key, unpack(ARGV, first + 3, last))
      or redis.call(name, key, unpack(ARGV, first + 3, last))
    first = last + 1
  end
  return answers
end

local function position(number)
  return number and tonumber(string.match(redis.call('HGET', meta, number) or '', '^%d+ (%d+) ') or '')
end

local function state_of(number)
  return redis.call('HGET', meta, number) or redis.call('ZSCORE', trials, number)
end

-- A number is never used twice, even after a flush, because a sweep that began earlier would delete the new keys.
local function new_number()
  local time, last = redis.call('TIME'), redis.call('HGET', meta, 'last') or 0
  local number = string.format('%d', math.max(last + 1, time[1] * 1000 + math.floor(time[2] / 1000)))
  redis.call('HSET', meta, 'last', number)
  return number
end

local live, next = unpack(redis.call('HMGET', meta, 'live', 'next'))

if operation == 'read' then
  local version
  version, reached = string.match(live and redis.call('HGET', meta, live) or '', '^(%d+) (%d+) ')
  return version == ARGV[2] and {reached, run(live, 3)} or false

elseif operation == 'read from' then
  local state = state_of(ARGV[2])
  return state and {state, run(ARGV[2], 3)} or false

elseif operation == 'apply' then
  local number, from, to = ARGV[2], ARGV[3], ARGV[4]
  if redis.call('HGET', meta, number) ~= from or redis.call('GET', meta .. ':held') == number then return 0 end
  -- A script that fails halfway is not rolled back, so it leaves this mark.
  redis.call('HSET', meta, number, 'dirty')
  run(number, 5)
  redis.call('HSET', meta, number, to)
  return 1

elseif operation == 'begin' then
  if position(next) then return 0 end
  if next then redis.call('HDEL', meta, next) end
  local number = new_number()
  redis.call('HSET', meta, 'next', number, number, ARGV[2])
  return 1

elseif operation == 'hold' then
  if live then redis.call('SET', meta .. ':held', live, 'PX', ARGV[2]) end
  return 1

elseif operation == 'promote' then
  if next ~= ARGV[2] or not position(next) or position(next) < (position(live) or 0) then return 0 end
  redis.call('HSET', meta, 'live', next)
  redis.call('HDEL', meta, 'next', live or 'next')
  return 1

elseif operation == 'discard' then
  if live == ARGV[2] then redis.call('HDEL', meta, 'live', live) end
  if next == ARGV[2] then redis.call('HDEL', meta, 'next', next) end
  redis.call('ZREM', trials, ARGV[2])
  return 1

elseif operation == 'kept' then
  redis.call('ZREMRANGEBYSCORE', trials, '-inf', redis.call('TIME')[1])
  local kept = redis.call('ZRANGE', trials, 0, -1)
  kept[#kept + 1], kept[#kept + 2] = live or 0, next or 0
  return {redis.call('HGET', meta, 'last') or 0, kept}

elseif operation == 'begin trial' then
  local number = new_number()
  redis.call('ZADD', trials, redis.call('TIME')[1] + TRIAL_SECS, number)
  return number

elseif operation == 'apply to trial' then
  if not redis.call('ZSCORE', trials, ARGV[2]) then return 0 end
  redis.call('ZADD', trials, redis.call('TIME')[1] + TRIAL_SECS, ARGV[2])
  run(ARGV[2], 3)
  return 1

elseif operation == 'dump' then
  -- Returns the state of the generation ARGV[2], and the type and contents of each key in the further arguments. The
  -- contents of a large key are left out, because reading them would block the server.
  local state, SIZES = state_of(ARGV[2]), {hash = 'HLEN', zset = 'ZCARD', set = 'SCARD'}
  local READS = {
    hash = {'HGETALL'}, zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
    string = {'GET'},
  }
  local dumped = {}
  for index = 3, #ARGV do
    local key = meta .. ':' .. ARGV[2] .. ':' .. ARGV[index]
    local kind = redis.call('TYPE', key).ok
    if SIZES[kind] and redis.call(SIZES[kind], key) > LARGE then kind = 'large ' .. kind end
    local read = READS[kind]
    local contents = read and redis.call(read[1], key, unpack(read, 2)) or {}
    dumped[#dumped + 1] = {kind, kind == 'string' and {contents} or contents}
  end
  return state and {state, dumped} or false

elseif operation == 'dump members' then
  -- Like 'dump', for some members of the key ARGV[3].
  local state, key, contents = state_of(ARGV[2]), meta .. ':' .. ARGV[2] .. ':' .. ARGV[3], {}
  local kind = redis.call('TYPE', key).ok
  local read = ({hash = 'HGET', zset = 'ZSCORE', set = 'SISMEMBER'})[kind]
  for index = 4, read and #ARGV or 0 do
    local value = redis.call(read, key, ARGV[index])
    if value and value ~= 0 then
      contents[#contents + 1] = ARGV[index]
      if kind ~= 'set' then contents[#contents + 1] = value end
    end
  end
  return state and {state, {{kind, contents}}} or false
end
