// Runs one task of sdks.rs with the SDK wechatpay-axios-plugin. The task comes as JSON on stdin, and the result goes to
// stdout.

import assert from "node:assert/strict";
import { stdin, stdout } from "node:process";
import { json } from "node:stream/consumers";
import sdk from "wechatpay-axios-plugin";

const { Wechatpay, Aes, Formatter, Hash, Rsa } = sdk;
const { task, settings, given } = await json(stdin);
const { url, mchid, appid, shop, serial } = settings;
const PRICE = 10_000;
const NOTIFY_URL = "https://plaza.example/notify";

// The SDK must reach only the stand-in.
assert(url.startsWith("http://127.0.0.1:"));

/** @param {string} privateKey */
function client(privateKey) {
  const certs = { [settings.key_id]: settings.provider_public };
  return new Wechatpay({ baseURL: `${url}/`, proxy: false, timeout: 30_000, mchid, serial, privateKey, certs });
}

const wechat = client(settings.merchant_key);
/** @type {(path: string, params?: object) => Promise<any>} */
const get = async (path, params) => (await wechat.chain(`v3/${path}`).get({ params })).data;
/** @type {(path: string, body: object, config?: object) => Promise<any>} */
const post = async (path, body, config) => (await wechat.chain(`v3/${path}`).post(body, config)).data;
/** @type {(call: Promise<unknown>) => Promise<string>} */
const refusal = (call) => call.then(String, (error) => error.response.data.code);

const modes = [
  { mode: "direct", trades: "pay/transactions", owner: { mchid }, app: { appid }, payer: { openid: "oAnn" }, sub: {} },
  {
    mode: "partner",
    trades: "pay/partner/transactions",
    owner: { sp_mchid: mchid, sub_mchid: shop },
    app: { sp_appid: appid, settle_info: { profit_sharing: true } },
    payer: { sp_openid: "oAnn" },
    sub: { sub_mchid: shop },
  },
];

/** @param {{method: string, target: string, authorization: string, body: string}} request */
function isVerified({ method, target, authorization, body }) {
  const fields = Object.fromEntries([...authorization.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)));
  const own = Formatter.authorization(mchid, fields.nonce_str, fields.signature, fields.timestamp, serial);
  assert.deepEqual(authorization.split(/[ ,]/).sort(), own.split(/[ ,]/).sort());
  const signed = Formatter.request(method, target, fields.timestamp, fields.nonce_str, body);
  return Rsa.verify(signed, fields.signature, settings.merchant_public);
}

/**
 * @param {{event_type: string, resource: object}} notice
 * @param {string} signingKey
 * @param {string} cipherKey
 */
function callback({ event_type, resource }, signingKey, cipherKey) {
  const iv = Formatter.nonce(12);
  const associated_data = event_type.startsWith("REFUND.") ? "" : "transaction";
  const ciphertext = Aes.AesGcm.encrypt(JSON.stringify(resource), cipherKey, iv, associated_data);
  const sealed = { algorithm: "AEAD_AES_256_GCM", ciphertext, associated_data, nonce: iv };
  const body = JSON.stringify({ event_type, resource_type: "encrypt-resource", summary: "通知", resource: sealed });
  const timestamp = String(Formatter.timestamp());
  const nonce = Formatter.nonce();
  const headers = {
    "Wechatpay-Timestamp": timestamp,
    "Wechatpay-Nonce": nonce,
    "Wechatpay-Serial": settings.key_id,
    "Wechatpay-Signature": Rsa.sign(Formatter.response(timestamp, nonce, body), signingKey),
  };
  return { headers, body };
}

/** @param {string} transaction_id */
async function share(transaction_id) {
  const receiver = { type: "MERCHANT_ID", account: mchid };
  const trade = { sub_mchid: shop, transaction_id };
  const receivers = [{ ...receiver, amount: 1000, description: "服务费" }];
  const split = { ...trade, appid, out_order_no: "split-1", receivers, unfreeze_unsplit: false };
  const unrelated = await refusal(post("profitsharing/orders", split));
  const name = Rsa.encrypt(settings.name, settings.provider_public);
  const relation = { ...receiver, sub_mchid: shop, appid, name, relation_type: "SERVICE_PROVIDER" };
  await post("profitsharing/receivers/add", relation, { headers: { "Wechatpay-Serial": settings.key_id } });
  const original = { sub_mchid: shop, out_order_no: "split-1" };
  const reversal = { ...original, out_return_no: "return-1", return_mchid: mchid, amount: 300, description: "退还" };
  return [
    unrelated,
    (await post("profitsharing/orders", split)).state,
    (await get("profitsharing/orders/split-1", trade)).receivers[0].result,
    (await post("profitsharing/orders/unfreeze", { ...trade, out_order_no: "split-2", description: "解冻" })).state,
    (await post("profitsharing/return-orders", reversal)).result,
    (await get("profitsharing/return-orders/return-1", original)).result,
  ];
}

/** @param {string} bill_date */
async function bill(bill_date) {
  const { download_url, hash_value } = await get("bill/tradebill", { bill_date });
  const params = { token: download_url.split("token=")[1] };
  const { data } = await wechat.v3.billdownload.file.get({ params, responseType: "arraybuffer" });
  assert.equal(Hash.sha1(data), hash_value);
  const { rows, summary } = Formatter.castCsvBill(data);
  assert.equal(summary["总交易单数"], String(rows.length));
  return rows.map((row) => [row["商户订单号"], row["订单金额"], row["手续费"]]);
}

/** @type {Record<string, (given: any) => unknown>} */
const tasks = {
  signatures: (groups) =>
    groups.map(({ requests, bridge, pay_sign }) => [
      ...requests.map(isVerified),
      Rsa.verify(Formatter.joinedByLineFeed(...bridge), pay_sign, settings.merchant_public),
    ]),

  decrypt: (sealed) => Rsa.decrypt(sealed, settings.merchant_key),

  make_callbacks: (notices) =>
    notices.map((notice) => ({
      genuine: callback(notice, settings.provider_key, settings.api_v3_key),
      wrong_signer: callback(notice, settings.merchant_key, settings.api_v3_key),
      wrong_cipher_key: callback(notice, settings.provider_key, "x".repeat(32)),
    })),

  async open() {
    const results = {};
    for (const { mode, trades, owner, app, payer } of modes) {
      const scene_info = { payer_client_ip: "203.0.113.7", h5_info: { type: "Wap" } };
      const trade = { ...owner, ...app, description: "双人套餐", notify_url: NOTIFY_URL, amount: { total: PRICE } };
      const seen = (results[mode] = []);
      for (const [name, more] of Object.entries({ native: {}, h5: { scene_info }, jsapi: { payer } })) {
        seen.push(
          ...Object.keys(await post(`${trades}/${name}`, { ...trade, ...more, out_trade_no: `${mode}-${name}` })),
        );
      }
      const path = `${trades}/out-trade-no/${mode}-h5`;
      seen.push((await get(path, owner)).trade_state);
      await post(`${path}/close`, owner);
      seen.push((await get(path, owner)).trade_state);
    }
    const stranger = client(settings.provider_key).chain("v3/pay/transactions/out-trade-no/direct-h5");
    return { ...results, wrong_key: await refusal(stranger.get({ params: { mchid } })) };
  },

  async settle(day) {
    const believes_wrong_signature = await get("pay/transactions/out-trade-no/direct-h5", { mchid }).then(
      () => true,
      (error) => error.code !== "EV3_RES_HEADER_SIGNATURE_DIGEST",
    );
    const results = { bill: await bill(day), believes_wrong_signature };
    for (const { mode, trades, owner, sub } of modes) {
      const numbers = { out_trade_no: `${mode}-native`, out_refund_no: `${mode}-refund` };
      const trade = await get(`${trades}/out-trade-no/${numbers.out_trade_no}`, owner);
      const amount = { refund: 100, total: PRICE, currency: "CNY" };
      const refund = await post("refund/domestic/refunds", { ...sub, ...numbers, amount });
      const asked = await get(`refund/domestic/refunds/${numbers.out_refund_no}`, sub);
      results[mode] = [trade.trade_state, refund.status, asked.amount.refund];
      if (mode === "partner") results.sharing = await share(trade.transaction_id);
    }
    return results;
  },
};

stdout.write(JSON.stringify(await tasks[task](given)));
