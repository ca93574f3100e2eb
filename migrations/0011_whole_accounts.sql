ALTER TABLE accounts
    -- In lower case. Like the phone number, it is stored only once its owner has shown a code that was sent to it.
    ADD email               text    COLLATE "C",
    ADD mail_topics         text[]  NOT NULL DEFAULT '{}',
    ADD has_wechat          boolean NOT NULL DEFAULT false,
    -- Rises whenever a way to sign in changes. A sign-in that began under an older number gets no session.
    ADD credentials_version integer NOT NULL DEFAULT 0,
    ADD totp_secret         bytea,
    -- A secret that has been shown to the owner, who has not confirmed it yet.
    ADD totp_pending        bytea,
    -- The last time step whose code was used. A code works only once.
    ADD totp_step           bigint  NOT NULL DEFAULT 0,
    ADD recovery_hashes     text[]  NOT NULL DEFAULT '{}',
    -- The hash of the token in a link that resets the password.
    ADD reset_hash          text    COLLATE "C",
    ADD reset_until         timestamptz,
    ADD terms_version       integer,
    ADD privacy_version     integer;

CREATE UNIQUE INDEX accounts_by_email ON accounts (email) WHERE email IS NOT NULL;
CREATE INDEX accounts_by_reset ON accounts (reset_hash) WHERE reset_hash IS NOT NULL;
CREATE INDEX accounts_that_want_mail ON accounts (id) WHERE mail_topics <> '{}';
CREATE INDEX accounts_suspended ON accounts (id) WHERE suspended;

ALTER TABLE sessions ADD started_at timestamptz, ADD device text, ADD address text;

-- WeChat gives a person one open id for each app, and one union id for all the apps of one developer.
CREATE TABLE wechat_identities (
    app_id   text COLLATE "C" NOT NULL,
    open_id  text COLLATE "C" NOT NULL,
    union_id text COLLATE "C",
    user_id  uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    PRIMARY KEY (app_id, open_id)
);
CREATE INDEX wechat_identities_by_union ON wechat_identities (union_id) WHERE union_id IS NOT NULL;
CREATE INDEX wechat_identities_by_user ON wechat_identities (user_id);

-- Open invitations to work at a place. They stand beside the log because a phone number must be erasable.
CREATE TABLE invitations (
    id         uuid        PRIMARY KEY,
    place_id   uuid        NOT NULL,
    role       text        NOT NULL,
    phone      text        COLLATE "C",
    expires_at timestamptz NOT NULL
);
CREATE INDEX invitations_by_place ON invitations (place_id, id);
CREATE INDEX invitations_by_phone ON invitations (phone) WHERE phone IS NOT NULL;

-- Mail and text messages that are still to be sent. A row goes when it is sent or given up.
CREATE TABLE outbox (
    id       uuid        PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id  uuid        NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- `contact_changed`, `reset_link`, or the topic of a notification.
    kind     text        NOT NULL,
    -- A phone number or an email address.
    address  text        NOT NULL,
    -- For a notification, the position of its event.
    position bigint,
    attempts integer     NOT NULL DEFAULT 0,
    due_at   timestamptz NOT NULL DEFAULT 'epoch'
);
CREATE INDEX outbox_by_time ON outbox (due_at);
CREATE INDEX outbox_by_user ON outbox (user_id);

-- One row: the position up to which notifications have been put into the outbox. Without it, Plaza starts at the head.
CREATE TABLE mail_progress (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    position    bigint  NOT NULL
);

COMMENT ON TABLE wechat_identities IS 'plaza: backed up';
COMMENT ON TABLE invitations IS 'plaza: emptied by a restore';
COMMENT ON TABLE outbox IS 'plaza: emptied by a restore';
COMMENT ON TABLE mail_progress IS 'plaza: emptied by a restore';
