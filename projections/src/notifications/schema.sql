CREATE TABLE notifications (
    user_id    uuid        NOT NULL,
    -- Of the event that it tells of.
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    subject_id uuid        NOT NULL,
    fact       jsonb       NOT NULL,
    is_read    boolean     NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, position)
);

-- Each voucher's title from a position on.
CREATE TABLE notification_voucher_titles (
    voucher_id uuid   NOT NULL,
    position   bigint NOT NULL,
    title      text   NOT NULL,
    PRIMARY KEY (voucher_id, position)
);

-- Challenges, and places that have closed.
CREATE TABLE notification_subjects (
    id        uuid PRIMARY KEY,
    title     text NOT NULL,
    starts_at timestamptz
);

-- Who is told of a change to a challenge.
CREATE TABLE notification_audiences (
    challenge_id uuid    NOT NULL,
    user_id      uuid    NOT NULL,
    is_waiting   boolean NOT NULL,
    PRIMARY KEY (challenge_id, user_id)
);

-- The latest notification of a post's likes, or of a user's followers.
CREATE TABLE notification_groups (
    user_id    uuid   NOT NULL,
    subject_id uuid   NOT NULL,
    position   bigint NOT NULL,
    PRIMARY KEY (user_id, subject_id)
);
