CREATE TABLE listed_words (
    word   text COLLATE "C" PRIMARY KEY,
    action text NOT NULL
);

-- The texts that wait for a moderator.
CREATE TABLE holds (
    -- Of the post, the link, or the person whose name it is.
    id         uuid        PRIMARY KEY,
    position   bigint      NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    version    bigint      NOT NULL,
    user_id    uuid        NOT NULL,
    -- The event's own account of what is held. Its text is encrypted.
    held       jsonb       NOT NULL
);
CREATE INDEX holds_by_user ON holds (user_id);

CREATE TABLE data_views (
    user_id    uuid        NOT NULL,
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    viewer_id  uuid        NOT NULL,
    shown      text        NOT NULL,
    PRIMARY KEY (user_id, position)
);
CREATE INDEX data_views_by_position ON data_views (position, user_id);
