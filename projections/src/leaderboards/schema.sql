CREATE TABLE scores (
    board    text   COLLATE "C" NOT NULL,
    id       uuid   NOT NULL,
    score    bigint NOT NULL,
    -- The position since which the member's score has been at least this high.
    since    bigint NOT NULL,
    standing text   NOT NULL,
    PRIMARY KEY (board, id)
);
