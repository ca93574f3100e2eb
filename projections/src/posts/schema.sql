CREATE TABLE posts (
    id         uuid        PRIMARY KEY,
    -- Of the event that published it.
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    -- Of its last event, or its likes'.
    changed    bigint      NOT NULL,
    updated_at timestamptz NOT NULL,
    author_id  uuid        NOT NULL,
    place_id   uuid,
    likes      bigint      NOT NULL DEFAULT 0,
    shown      boolean     NOT NULL DEFAULT true,
    rating     smallint,
    -- Sealed. Both are NULL once it is deleted.
    text       jsonb,
    images     jsonb,
    -- Twice the likes count as much as being 12 hours younger. No score changes as time passes.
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
    post_id    uuid
);

CREATE TABLE reports (
    -- A post or a person.
    subject_id  uuid        NOT NULL,
    position    bigint      NOT NULL,
    created_at  timestamptz NOT NULL,
    reporter_id uuid        NOT NULL,
    -- The person, or the post's author.
    user_id     uuid        NOT NULL,
    reason      text        NOT NULL,
    -- Sealed.
    note        jsonb,
    -- NULL while it is open.
    outcome     text,
    PRIMARY KEY (subject_id, position)
);
