CREATE TABLE posts (
    id         uuid        PRIMARY KEY,
    -- The position of the event that published the post.
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    -- The position of the last event of the post, its likes or its comments.
    changed    bigint      NOT NULL,
    updated_at timestamptz NOT NULL,
    author_id  uuid        NOT NULL,
    place_id   uuid,
    -- Set for a comment, which is in no list but its post's.
    parent_id  uuid,
    from_place boolean     NOT NULL DEFAULT false,
    -- How many of its comments are shown.
    comments   bigint      NOT NULL DEFAULT 0,
    likes      bigint      NOT NULL DEFAULT 0,
    shown      boolean     NOT NULL DEFAULT true,
    rating     smallint,
    -- Encrypted. `text` and `images` are NULL once the post is deleted.
    text       jsonb,
    images     jsonb,
    -- The popularity score. Doubling the likes counts as much as being 12 hours newer. A score does not change as time
    -- passes.
    heat       float8      GENERATED ALWAYS AS (
        ln(likes + 1) / ln(2) + date_part('epoch', created_at - 'epoch') / 43200
    ) STORED
);

CREATE TABLE likes (
    user_id  uuid   NOT NULL,
    -- The post.
    other_id uuid   NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (user_id, other_id)
);
CREATE TABLE follows (LIKE likes INCLUDING INDEXES);
CREATE TABLE blocks (LIKE likes INCLUDING INDEXES);

CREATE TABLE images (
    id         uuid        PRIMARY KEY,
    position   bigint      NOT NULL,
    owner_id   uuid        NOT NULL,
    width      integer     NOT NULL,
    height     integer     NOT NULL,
    expires_at timestamptz NOT NULL,
    -- `post`, `listing` for a place or a voucher, or `evidence`. NULL while nothing uses it.
    used_as    text,
    holder_id  uuid
);

CREATE TABLE reports (
    -- The reported post or person.
    subject_id  uuid        NOT NULL,
    position    bigint      NOT NULL,
    created_at  timestamptz NOT NULL,
    reporter_id uuid        NOT NULL,
    -- The reported person, or the author of the reported post.
    user_id     uuid        NOT NULL,
    reason      text        NOT NULL,
    -- Encrypted.
    note        jsonb,
    -- NULL while the report is open.
    outcome     text,
    PRIMARY KEY (subject_id, position)
);
