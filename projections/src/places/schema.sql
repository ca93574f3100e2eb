CREATE TABLE places (
    id           uuid        PRIMARY KEY,
    -- The position of the event that created the place.
    position     bigint      NOT NULL,
    created_at   timestamptz NOT NULL,
    -- The position of the place's last event.
    changed      bigint      NOT NULL,
    updated_at   timestamptz NOT NULL,
    version      bigint      NOT NULL,
    -- The columns from here to `lon` are NULL once the place has closed.
    category_key text        COLLATE "C",
    details      jsonb,
    -- The place's score in a Redis GEO set.
    cell         bigint,
    lat          float8,
    lon          float8,
    -- The last details of a place that has closed.
    last_details jsonb,
    -- How many people have a review that counts, and the sum of their ratings.
    reviewers    bigint      NOT NULL DEFAULT 0,
    stars        bigint      NOT NULL DEFAULT 0
);

CREATE TABLE categories (
    key    text   COLLATE "C" PRIMARY KEY,
    places bigint NOT NULL
);

CREATE TABLE favorites (
    user_id  uuid   NOT NULL,
    place_id uuid   NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (user_id, place_id)
);

CREATE TABLE staff (
    user_id  uuid   NOT NULL,
    place_id uuid   NOT NULL,
    -- The position of the event that gave the user this role.
    position bigint NOT NULL,
    role     text   NOT NULL,
    PRIMARY KEY (user_id, place_id)
);

CREATE TABLE api_keys (
    id         uuid        PRIMARY KEY,
    place_id   uuid        NOT NULL,
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    name       text        NOT NULL,
    scopes     text[]      NOT NULL,
    created_by uuid
);

CREATE TABLE districts (
    name     text   COLLATE "C" PRIMARY KEY,
    vertices bigint NOT NULL
);
