CREATE TABLE challenges (
    id         uuid        PRIMARY KEY,
    -- The position of the event that created the challenge.
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    -- The position of the last event of the challenge or of its participation.
    changed    bigint      NOT NULL,
    updated_at timestamptz NOT NULL,
    slots      bigint      NOT NULL,
    joined     bigint      NOT NULL,
    waiting    bigint      NOT NULL,
    completed  bigint      NOT NULL,
    -- The position of the event that cancelled the challenge.
    cancelled  bigint,
    -- The position of the challenge's own last event, and the state that this event gave the challenge.
    scheduled  bigint      NOT NULL,
    challenge  jsonb       NOT NULL,
    place_id   uuid        NOT NULL,
    starts_at  timestamptz NOT NULL,
    ends_at    timestamptz NOT NULL,
    timed_at   timestamptz,
    -- The challenge's place as it is now. If the challenge still has an older copy of the place, it is due at once.
    venue      jsonb       NOT NULL,
    due_at     timestamptz GENERATED ALWAYS AS (
        CASE WHEN venue = challenge->'venue' THEN timed_at ELSE 'epoch' END
    ) STORED
);
CREATE INDEX challenges_by_place ON challenges (place_id, position);

CREATE TABLE participants (
    user_id      uuid        NOT NULL,
    challenge_id uuid        NOT NULL,
    -- The position of the event with which the user joined the challenge or its waiting list.
    position     bigint      NOT NULL,
    signed_up_at timestamptz NOT NULL,
    status       text        NOT NULL,
    completed    boolean     NOT NULL,
    PRIMARY KEY (user_id, challenge_id)
);

-- Every award of points, and every award that was taken back.
CREATE TABLE points (
    user_id      uuid        NOT NULL,
    position     bigint      NOT NULL,
    challenge_id uuid        NOT NULL,
    points       bigint      NOT NULL,
    at           timestamptz NOT NULL,
    PRIMARY KEY (user_id, position)
);
