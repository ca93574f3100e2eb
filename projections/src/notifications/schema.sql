CREATE TABLE notifications (
    user_id    uuid        NOT NULL,
    -- The position of the event that the notification is about.
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    subject_id uuid        NOT NULL,
    fact       jsonb       NOT NULL,
    is_read    boolean     NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, position)
);

-- The history of each voucher's title. A title applies from its position on.
CREATE TABLE notification_voucher_titles (
    voucher_id uuid   NOT NULL,
    position   bigint NOT NULL,
    title      text   NOT NULL,
    PRIMARY KEY (voucher_id, position)
);

-- The titles of challenges and of closed places.
CREATE TABLE notification_subjects (
    id        uuid PRIMARY KEY,
    title     text NOT NULL,
    starts_at timestamptz
);

-- The users who are notified when a challenge changes.
CREATE TABLE notification_audiences (
    challenge_id uuid    NOT NULL,
    user_id      uuid    NOT NULL,
    is_waiting   boolean NOT NULL,
    PRIMARY KEY (challenge_id, user_id)
);

-- The latest grouped notification about a post's likes, or about a user's new followers.
CREATE TABLE notification_groups (
    user_id    uuid   NOT NULL,
    subject_id uuid   NOT NULL,
    position   bigint NOT NULL,
    PRIMARY KEY (user_id, subject_id)
);
