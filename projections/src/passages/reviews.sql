CREATE TABLE place_reviews (
    id         uuid        PRIMARY KEY,
    -- The position of the last event of the review or of its place.
    changed    bigint      NOT NULL,
    place_id   uuid        NOT NULL,
    author_id  uuid        NOT NULL,
    created_at timestamptz NOT NULL,
    rating     float8,
    -- Encrypted. NULL once the review is deleted.
    text       jsonb,
    shown      boolean     NOT NULL DEFAULT true
);
CREATE INDEX place_reviews_by_place ON place_reviews (place_id, created_at);

-- A closed place has no name.
CREATE TABLE review_places (
    id   uuid PRIMARY KEY,
    name text
);
