-- What an embedding model made of the guide's passages. No replay touches it, and a lost row is only made again.
CREATE TABLE vectors (
    -- A digest of the model's name.
    model    uuid     NOT NULL,
    -- A document, a place, a review or a preference, and the position at which it last changed.
    id       uuid     NOT NULL,
    changed  bigint   NOT NULL,
    kind     text     NOT NULL,
    -- Counts the texts that were embedded for it, each of which belongs to one of its passages.
    part     integer  NOT NULL,
    passage  integer  NOT NULL,
    -- A review's place, or a preference's user.
    subject  uuid,
    owner_id uuid     REFERENCES accounts ON DELETE CASCADE,
    -- A digest of the text, under its owner's key if it has one.
    content  uuid     NOT NULL,
    -- Of length 1.
    vector   real[]   NOT NULL,
    number   bigint   GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (id, model, part)
);
-- Compressing numbers gains nothing.
ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;
CREATE INDEX vectors_in_order ON vectors (model, kind, number);
CREATE INDEX vectors_by_content ON vectors (model, content);
CREATE INDEX vectors_by_subject ON vectors (subject) WHERE subject IS NOT NULL;
CREATE INDEX vectors_by_owner ON vectors (owner_id) WHERE owner_id IS NOT NULL;
COMMENT ON TABLE vectors IS 'plaza: emptied by a restore';
