-- The baseline's own tables. Text is not sealed, and all that a post's JSON does not need a join for is ready-made.
CREATE TABLE plain_follows AS SELECT user_id, other_id FROM follows UNION ALL SELECT id, id FROM accounts ORDER BY 1, 2;
ALTER TABLE plain_follows ADD PRIMARY KEY (user_id, other_id);
CREATE TABLE plain_likes (user_id uuid, post_id uuid, PRIMARY KEY (user_id, post_id));
CREATE TABLE plain_authors AS SELECT id, json_build_object('id', id, 'name', name, 'avatar_url', NULL)::text AS json FROM accounts;
ALTER TABLE plain_authors ADD PRIMARY KEY (id);
ALTER TABLE plain_posts ADD PRIMARY KEY (position);
CREATE INDEX ON plain_posts (author_id, position);
