-- Every text that a user or the guide wrote is stored encrypted, in the jsonb columns.
CREATE TABLE chats (
    id         uuid        PRIMARY KEY,
    user_id    uuid        NOT NULL,
    created_at timestamptz NOT NULL,
    -- The position of the chat's last message.
    position   bigint      NOT NULL,
    updated_at timestamptz NOT NULL,
    title      jsonb,
    first_turn uuid,
    summary    jsonb,
    summarised bigint      NOT NULL DEFAULT 0
);

CREATE TABLE chat_turns (
    id            uuid        PRIMARY KEY,
    chat_id       uuid        NOT NULL,
    user_id       uuid        NOT NULL,
    position      bigint      NOT NULL,
    created_at    timestamptz NOT NULL,
    question      jsonb       NOT NULL,
    tools         jsonb       NOT NULL DEFAULT '[]',
    input_tokens  bigint      NOT NULL DEFAULT 0,
    output_tokens bigint      NOT NULL DEFAULT 0,
    ended_at      timestamptz,
    -- NULL for a turn that was stopped.
    answer_id     uuid,
    fallback      jsonb,
    reply         jsonb
);
CREATE INDEX chat_turns_by_chat ON chat_turns (chat_id, position);

-- The tokens that each user spent on the last day on which a model was called for them.
CREATE TABLE chat_usage (
    user_id uuid   PRIMARY KEY,
    day     date   NOT NULL,
    tokens  bigint NOT NULL
);

CREATE TABLE preferences (
    id         uuid        PRIMARY KEY,
    user_id    uuid        NOT NULL,
    changed    bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    -- NULL once the preference is forgotten.
    text       jsonb
);
