-- Pages of the sorted sets, and feeds. PULL_FROM, INBOX_POSTS and ACTIVE_SECS stand before this.
--
-- cache:inbox:<reader>  posts by position, and three marks, each with a position as its negative score:
--     made    when it was made. Every post since then was pushed to it, or is to be pulled.
--     pulled  up to where it has pulled.
--     floor   from where on it has every post of the feed. Until it has been filled, there is none.
-- cache:outbox:<author> the author's latest posts that were not pushed.
-- cache:outboxes        authors, by the position of the last post in their outbox.
-- cache:since           an inbox that was made before this position is void. Without it, none was ever made.
--
-- A post there is its id followed by its position, since Redis takes longer to print a score than to find it.
-- Only an inbox expires or can be evicted, and it goes as a whole.
local OUTBOX_POSTS = 50
-- Redis serves no one else meanwhile. Past this many pushes in one call, posts are left to be pulled.
local pushes_left = 20000

-- The members below a score, highest first, each followed by its score.
function OWN.BEFORE(key, before, count)
  return redis.call('ZREVRANGEBYSCORE', key, '(' .. before, 0, 'WITHSCORES', 'LIMIT', 0, count)
end

-- The same, of those that another user's set of this kind has too.
function OWN.COMMON(key, before, count, other)
  local both, page = redis.call('ZINTER', 2, key, string.sub(key, 1, -33) .. other, 'WEIGHTS', 1, 0, 'WITHSCORES'), {}
  for index = #both, 2, -2 do
    if tonumber(both[index]) < tonumber(before) and #page < 2 * count then
      page[#page + 1], page[#page + 2] = both[index - 1], both[index]
    end
  end
  return page
end

-- `posts` has positions and ids in turn. An inbox that overflows before it has been filled is given up.
local function add(inbox, posts)
  if #posts > 0 then redis.call('ZADD', inbox, unpack(posts)) end
  local kept = redis.call('ZREVRANGEBYSCORE', inbox, '+inf', '(0', 'WITHSCORES', 'LIMIT', INBOX_POSTS - 1, 2)
  if #kept == 4 then
    redis.call('ZREMRANGEBYSCORE', inbox, '(0', '(' .. kept[2])
    if not redis.call('ZSCORE', inbox, 'floor') then return redis.call('DEL', inbox) end
    redis.call('ZADD', inbox, 'LT', '-' .. kept[2], 'floor')
  end
end

function OWN.POST(prefix, author, id, position)
  local post = id .. position
  if redis.call('EXISTS', prefix .. 'cache:since') == 0 then return 0 end
  local followers, readers = redis.call('ZCARD', prefix .. 'followers:' .. author), {}
  if followers >= PULL_FROM or followers > pushes_left then
    local outbox = prefix .. 'cache:outbox:' .. author
    redis.call('ZADD', outbox, position, post)
    redis.call('ZREMRANGEBYRANK', outbox, 0, -OUTBOX_POSTS - 1)
    redis.call('ZADD', prefix .. 'cache:outboxes', position, author)
  else
    readers, pushes_left = redis.call('ZRANGE', prefix .. 'followers:' .. author, 0, -1), pushes_left - followers
  end
  readers[#readers + 1] = author
  for _, reader in ipairs(readers) do
    local inbox = prefix .. 'cache:inbox:' .. reader
    if redis.call('EXISTS', inbox) == 1 then add(inbox, {position, post}) end
  end
  return 1
end

function OWN.FORGET(prefix, user)
  redis.call('ZREM', prefix .. 'cache:outboxes', user)
  return redis.call('DEL', prefix .. 'cache:inbox:' .. user, prefix .. 'cache:outbox:' .. user)
end

-- Takes in what followed authors have left in their outboxes since `pulled`. False if one no longer has all of that.
-- 'nothing' leaves the inbox as it was.
local function pull(prefix, reader, inbox, pulled)
  local outboxes, following, since = prefix .. 'cache:outboxes', prefix .. 'following:' .. reader, string.format('(%d', pulled)
  local changed = redis.call('ZCOUNT', outboxes, since, '+inf')
  if changed == 0 then return 'nothing' end
  local is_few = changed <= redis.call('ZCARD', following)
  for _, author in ipairs(is_few and redis.call('ZRANGEBYSCORE', outboxes, since, '+inf') or redis.call('ZRANGE', following, 0, -1)) do
    if not is_few or redis.call('ZSCORE', following, author) then
      local posts = redis.call('ZRANGEBYSCORE', prefix .. 'cache:outbox:' .. author, since, '+inf', 'WITHSCORES')
      if #posts == 2 * OUTBOX_POSTS then return false end
      for index = 2, #posts, 2 do posts[index - 1], posts[index] = posts[index], posts[index - 1] end
      if #posts > 0 then add(inbox, posts) end
    end
  end
  redis.call('ZADD', inbox, '-' .. reached, 'pulled')
  return true
end

-- Gives 'page' with the posts, a space between them, and for each a 1 if the reader likes it; 'older' if the inbox does
-- not go back that far; or 'unfilled'. An inbox is made only for one who asks for a first page.
function OWN.FEED(prefix, reader, before, count, is_first)
  local inbox = prefix .. 'cache:inbox:' .. reader
  local made, pulled, floor = unpack(redis.call('ZMSCORE', inbox, 'made', 'pulled', 'floor'))
  local is_valid = made and -made >= tonumber(redis.call('GET', prefix .. 'cache:since'))
  local pulling = is_valid and (not floor or pull(prefix, reader, inbox, -pulled))
  if not pulling then
    redis.call('DEL', inbox)
    if is_first ~= '1' then return {'older', '', ''} end
    redis.call('SET', prefix .. 'cache:since', 0, 'NX')
    redis.call('ZADD', inbox, '-' .. reached, 'made', '-' .. reached, 'pulled')
  end
  if pulling ~= 'nothing' then floor = redis.call('ZSCORE', inbox, 'floor') end
  -- Each renewal is a write, which Redis also logs and replicates.
  if redis.call('TTL', inbox) < 0.99 * ACTIVE_SECS then redis.call('EXPIRE', inbox, ACTIVE_SECS) end
  if not floor then return {is_first == '1' and 'unfilled' or 'older', '', ''} end
  local posts = redis.call('ZREVRANGEBYSCORE', inbox, '(' .. before, string.sub(floor, 2), 'LIMIT', '0', count)
  if #posts < tonumber(count) and floor ~= '-1' then return {'older', '', ''} end
  local likes, liked = prefix .. 'likes:' .. reader, {}
  if #posts > 0 then
    for index, post in ipairs(posts) do liked[index] = string.sub(post, 1, 32) end
    for index, score in ipairs(redis.call('ZMSCORE', likes, unpack(liked))) do liked[index] = score and '1' or '0' end
  end
  return {'page', table.concat(posts, ' '), table.concat(liked)}
end

-- Takes the feed from `floor` on, as Postgres had it at the position `at` or later. An inbox that was made after
-- that may be for other follows.
function OWN.FILL(prefix, reader, at, floor, ...)
  local inbox = prefix .. 'cache:inbox:' .. reader
  local made, filled = unpack(redis.call('ZMSCORE', inbox, 'made', 'floor'))
  if not made or filled or -made > tonumber(at) then return 0 end
  redis.call('ZADD', inbox, '-' .. floor, 'floor')
  add(inbox, {...})
  return 1
end
