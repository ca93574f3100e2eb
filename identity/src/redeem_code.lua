-- Checks a guess at a sign-in code. KEYS[1] holds the code of one phone number. ARGV has the hash of the guess and the
-- current time in milliseconds.
local code, valid_until = unpack(redis.call('HMGET', KEYS[1], 'code', 'until'))
if not code or tonumber(ARGV[2]) >= tonumber(valid_until) then return 0 end

local right = code == ARGV[1]
if right or redis.call('HINCRBY', KEYS[1], 'guesses', -1) <= 0 then
  redis.call('DEL', KEYS[1])
end
return right and 1 or 0
