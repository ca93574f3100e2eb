-- Commands that read pages of the sorted sets and maintain feeds. PULL_FROM, INBOX_POSTS and ACTIVE_SECS are defined
-- before this script.
--
-- cache:inbox:<reader>  Posts, scored by position, and three markers, whose score is a negated position:
--     made    When the inbox was created. Every later post was pushed to the inbox, or is waiting to be pulled.
--     pulled  The position up to which the inbox has pulled posts.
--     floor   The inbox has every post of the feed from this position on. An unfilled inbox has no floor.
-- cache:outbox:<author> The author's latest posts that were not pushed.
-- cache:outboxes        Authors, scored by the position of the last post in their outbox.
-- cache:since           An inbox that was created before this position is invalid. If this key is missing, no inbox
--                       was ever created.
--
-- A post is stored as its id followed by its position, because Redis takes longer to format a score than to find it.
-- Only an inbox can expire or be evicted, and it is always removed as a whole.
local OUTBOX_POSTS = 50
-- Redis serves no other client while a script runs. After this many pushes in one call, further posts are left in their
-- outboxes to be pulled.
local pushes_left = 20000

-- Returns the members below a score, highest first, each followed by its score.
function OWN.BEFORE(key, before, count)
  return redis.call('ZREVRANGEBYSCORE', key, '(' .. before, 0, 'WITHSCORES', 'LIMIT', 0, count)
end

-- Like BEFORE, but returns only the members that are also in another user's set of the same kind.
function OWN.COMMON(key, before, count, other)
  local both, page = redis.call('ZINTER', 2, key, string.sub(key, 1, -33) .. other, 'WEIGHTS', 1, 0, 'WITHSCORES'), {}
  for index = #both, 2, -2 do
    if tonumber(both[index]) < tonumber(before) and #page < 2 * count then
      page[#page + 1], page[#page + 2] = both[index - 1], both[index]
    end
  end
  return page
end

-- Adds posts to an inbox. In `posts`, positions and posts alternate. An inbox that overflows before it has been filled
-- is deleted.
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

-- Copies into the inbox the posts that followed authors have put in their outboxes since `pulled`. Returns false if an
-- outbox may no longer hold all of those posts, and 'nothing' if the inbox was not touched.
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

-- Reads a page of a feed. The first value of the result is 'page', 'older' (the inbox does not reach back that far) or
-- 'unfilled'. After 'page' come the posts, separated by spaces, and a digit for each post, which is 1 if the reader
-- likes the post. An inbox is created only when the reader asks for the first page.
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
  -- The expiry is not renewed on every read, because each renewal is a write that Redis must log and replicate.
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

-- Fills an inbox with the feed from `floor` on, as Postgres had it at the position `at` or later. An inbox that was
-- created after `at` is not filled, because the reader's follows may have changed since then.
function OWN.FILL(prefix, reader, at, floor, ...)
  local inbox = prefix .. 'cache:inbox:' .. reader
  local made, filled = unpack(redis.call('ZMSCORE', inbox, 'made', 'floor'))
  if not made or filled or -made > tonumber(at) then return 0 end
  redis.call('ZADD', inbox, '-' .. floor, 'floor')
  add(inbox, {...})
  return 1
end
