-- The tokens with which merchants let the site act for their accounts at a provider. They stand beside the log because
-- they are secrets.
CREATE TABLE merchant_authorizations (
    provider text NOT NULL,
    account  text NOT NULL,
    token    text NOT NULL,
    PRIMARY KEY (provider, account)
);

-- The daily bills of the payment providers, and how far each has been matched with the log.
CREATE TABLE provider_bills (
    provider        text   COLLATE "C" NOT NULL,
    -- Empty for the site's own account.
    account         text   COLLATE "C" NOT NULL,
    day             date   NOT NULL,
    -- When the bill is fetched next. It is NULL once nothing is left to do.
    due_at          timestamptz,
    matched_at      timestamptz,
    error           text,
    line_count      bigint NOT NULL DEFAULT 0,
    paid_amount     bigint NOT NULL DEFAULT 0,
    refunded_amount bigint NOT NULL DEFAULT 0,
    fee_amount      bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (provider, account, day)
);
CREATE INDEX provider_bills_due ON provider_bills (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX provider_bills_by_day ON provider_bills (day, provider, account);

COMMENT ON TABLE merchant_authorizations IS 'plaza: backed up';
COMMENT ON TABLE provider_bills IS 'plaza: backed up';
