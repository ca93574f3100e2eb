CREATE TABLE places (
    id           uuid        PRIMARY KEY,
    -- The position of the event that created the place.
    position     bigint      NOT NULL,
    created_at   timestamptz NOT NULL,
    -- The position of the place's last event.
    changed      bigint      NOT NULL,
    updated_at   timestamptz NOT NULL,
    version      bigint      NOT NULL,
    -- The columns from here to `name_key` are NULL once the place has closed.
    category_key text        COLLATE "C",
    details      jsonb,
    -- The place's score in a Redis GEO set.
    cell         bigint,
    lat          float8,
    lon          float8,
    -- The letters and digits of its name, as search normalises them.
    name_key     text        COLLATE "C",
    -- The last details of a place that has closed.
    last_details jsonb,
    -- How many people have a review that counts, and the sum of their ratings.
    reviewers    bigint      NOT NULL DEFAULT 0,
    stars        bigint      NOT NULL DEFAULT 0,
    -- How many of those people gave 1 to 5 stars.
    rating_counts integer[]  NOT NULL DEFAULT '{0,0,0,0,0}',
    chain_id     uuid,
    -- The place that stands for this one after one merge or several.
    merged_into  uuid
);

-- The reviews that are shown and not excluded.
CREATE TABLE ratings (
    place_id uuid     NOT NULL,
    user_id  uuid     NOT NULL,
    post_id  uuid     NOT NULL,
    rating   smallint NOT NULL,
    PRIMARY KEY (place_id, user_id, post_id)
);

CREATE TABLE chains (
    id      uuid PRIMARY KEY,
    name    text NOT NULL,
    head_id uuid NOT NULL
);

CREATE TABLE proposals (
    id         uuid        PRIMARY KEY,
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    user_id    uuid        NOT NULL,
    -- The events' own accounts of the proposal and of the decision. Their texts are encrypted.
    submitted  jsonb       NOT NULL,
    verdict    jsonb,
    is_open    boolean     NOT NULL DEFAULT true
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
