-- The index from which a sorted set is given, and its members and scores within `count` places of one, highest first.
-- That member is the first word of `field` in the hash <key>:members, followed by the field itself.
function OWN.ZREVAROUND(key, field, count)
  local value = redis.call('HGET', key .. ':members', field)
  local index = value and redis.call('ZREVRANK', key, string.match(value, '^%S*') .. field)
  if not index then return {0, {}} end
  local first = math.max(index - count, 0)
  return {first, redis.call('ZREVRANGE', key, first, index + count, 'WITHSCORES')}
end
