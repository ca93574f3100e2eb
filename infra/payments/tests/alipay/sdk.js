// Runs Alipay's SDK for Node.js against the stand-in. `sdks.rs` gives the input and judges the report.
import { readFileSync } from "node:fs";
import { AlipaySdk } from "alipay-sdk";

const input = JSON.parse(process.argv[2]);
const origin = new URL(input.gateway).origin;

/** @param {string} name */
const read = (name) => readFileSync(`${input.keys}/${name}`, "utf8").trim();

/**
 * @param {string} privateKey The file of the key that signs.
 * @returns {AlipaySdk}
 */
function client(privateKey) {
  const certificates = {
    appCertContent: read("alipay-app-cert.pem"),
    alipayPublicCertContent: read("alipay-cert.pem"),
    alipayRootCertContent: read("alipay-root-cert.pem"),
  };
  return new AlipaySdk({
    appId: input.app_id,
    privateKey: read(privateKey),
    keyType: "PKCS8",
    gateway: input.gateway,
    endpoint: origin,
    camelcase: false,
    timeout: 60_000,
    ...(input.uses_certificates ? certificates : { alipayPublicKey: read("provider-public.pem") }),
  });
}

const sdk = client("merchant-key.pem");

/** @param {string} form */
const fieldsOf = (form) => Object.fromEntries(new URLSearchParams(form));

/**
 * Calls a method for the merchant, and verifies the answer.
 * @param {string} method
 * @param {object} bizContent
 */
const call = (method, bizContent, caller = sdk) =>
  caller.exec(`alipay.${method}`, { bizContent, appAuthToken: input.token }, { validateSign: true });

/** Signs what Plaza chose for its checkout. The SDK adds the common parameters and the certificates' SNs by itself. */
function checkoutSignature() {
  const given = fieldsOf(new URL(input.checkout).search);
  const { timestamp, format, notify_url, return_url, app_auth_token } = given;
  const chosen = { timestamp, format, notify_url, return_url, app_auth_token };
  return fieldsOf(sdk.sdkExecute(given.method, { ...chosen, bizContent: JSON.parse(given.biz_content) })).sign;
}

/** Signs the notification's fields again with Alipay's key. This way of signing includes `sign_type`. */
function signedNotification() {
  const fields = fieldsOf(input.notification);
  delete fields.sign;
  return client("provider-key.pem").sdkExecute("notify", fields);
}

/** @param {string} number */
async function open(number) {
  const bizContent = {
    out_trade_no: number,
    total_amount: "10.00",
    subject: "双人套餐",
    product_code: "FAST_INSTANT_TRADE_PAY",
    extend_params: { royalty_freeze: "true" },
  };
  const address = sdk.pageExecute("alipay.trade.page.pay", "GET", { bizContent, appAuthToken: input.token });
  await (await fetch(address)).text();
  return { out_trade_no: number };
}

async function answers() {
  const seen = {};
  seen.unknown = (await call("trade.query", { out_trade_no: "sdk_unknown" })).sub_code;
  const unpaid = await open("sdk_unpaid");
  await call("trade.close", unpaid);
  seen.closed = (await call("trade.query", unpaid)).trade_status;

  const paid = await open("sdk_paid");
  await fetch(`${origin}/pay/sdk_paid`, { method: "POST", redirect: "manual" });
  const { trade_no, trade_status } = await call("trade.query", paid);
  seen.paid = trade_status;

  const split = { trade_no, out_request_no: "split" };
  /** @param {string} trans_in */
  const settle = (trans_in) =>
    call("trade.order.settle", {
      ...split,
      royalty_parameters: [{ trans_in, amount: "1.00" }],
      extend_params: { royalty_finish: "true" },
    });
  seen.split_without_relation = (await settle("2088000000000009")).sub_code;
  const receiver_list = [{ type: "userId", account: input.site }];
  await call("trade.royalty.relation.bind", { out_request_no: "bind", receiver_list });
  await settle(input.site);
  seen.split = (await call("trade.order.settle.query", split)).royalty_detail_list[0].state;

  const refund = { ...paid, out_request_no: "refund" };
  seen.refund = (await call("trade.refund", { ...refund, refund_amount: "2.50" })).fund_change;
  seen.repeated_refund = (await call("trade.refund", { ...refund, refund_amount: "2.50" })).fund_change;
  seen.refunded = (await call("trade.fastpay.refund.query", refund)).refund_amount;

  const bill = await call("data.dataservice.bill.downloadurl.query", { bill_type: "trade", bill_date: "2027-03-02" });
  seen.bill = (await (await fetch(bill.bill_download_url)).text()).slice(0, 2);

  seen.wrong_private_key = (await call("trade.query", paid, client("provider-key.pem"))).sub_code;
  const misled = client("merchant-key.pem");
  misled.config.alipayPublicKey = read("merchant-public.pem");
  seen.believes_wrong_public_key = await call("trade.query", paid, misled).then(
    () => true,
    () => false,
  );

  const query = sdk.sdkExecute("alipay.trade.query", { bizContent: paid });
  const whole = await (await fetch(`${input.gateway}?${query}`, { method: "POST" })).json();
  seen.names_alipays_certificate = whole.alipay_cert_sn === sdk.config.alipayCertSn;
  return seen;
}

const notified = fieldsOf(input.notification);
console.log(
  JSON.stringify({
    checkout_signature: checkoutSignature(),
    accepts_notification: {
      as_sent: sdk.checkNotifySignV2(notified),
      changed: sdk.checkNotifySignV2({ ...notified, total_amount: "0.01" }),
    },
    notifications: [signedNotification()],
    answers: await answers(),
  }),
);
