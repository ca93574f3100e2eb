-- Erasures and revocations up to this time stay undone after a restore, because the operator has asked for that.
ALTER TABLE site ADD revocations_waived_until timestamptz;

CREATE INDEX accounts_of_site_staff ON accounts (role) WHERE role <> 'user';
