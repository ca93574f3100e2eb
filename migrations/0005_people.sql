ALTER TABLE accounts
    -- Seals what its owner writes. Two random UUIDs give it 244 bits.
    ADD key       bytea   NOT NULL DEFAULT sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())),
    ADD avatar_id uuid,
    ADD suspended boolean NOT NULL DEFAULT false;
