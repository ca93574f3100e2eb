-- A row for each code. That of a link's first code holds the link, and a later code's only points to it.
CREATE TABLE links (
    id              uuid        PRIMARY KEY,
    changed         bigint      NOT NULL,
    updated_at      timestamptz NOT NULL,
    same_as         uuid,
    link_id         uuid,
    -- Of the event that made it.
    position        bigint,
    created_at      timestamptz,
    owner_id        uuid,
    expires_at      timestamptz,
    max_clicks      bigint,
    imported_clicks bigint,
    favorite        boolean     NOT NULL DEFAULT false,
    blocked         boolean     NOT NULL DEFAULT false,
    -- Sealed. NULL once it is deleted.
    text            json
);

CREATE TABLE blocked_domains (
    domain   text   PRIMARY KEY,
    position bigint NOT NULL
);
