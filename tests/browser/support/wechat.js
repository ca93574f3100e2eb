// As much of WeChat, WeChat Pay and Alipay as a browser sees. The Rust tests check the protocols themselves.

import { createCipheriv, createHash, createSign, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";

const KEYS = resolve(import.meta.dirname, "../../../stand-ins/keys");
const API_V3_KEY = "k".repeat(32);
const KEY_ID = "PUB_KEY_ID_1";
const BILL_COLUMNS =
  "特约商户号,微信订单号,商户订单号,交易状态,订单金额,商户退款单号,申请退款金额,退款状态,商户数据包,手续费";

function signatureOf(body) {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const nonce = randomBytes(16).toString("hex");
  const signer = createSign("RSA-SHA256").update(`${timestamp}\n${nonce}\n${body}\n`);
  return {
    "Wechatpay-Serial": KEY_ID,
    "Wechatpay-Timestamp": timestamp,
    "Wechatpay-Nonce": nonce,
    "Wechatpay-Signature": signer.sign(readFileSync(`${KEYS}/provider-key.pem`), "base64"),
  };
}

function encrypted(content) {
  const nonce = randomBytes(6).toString("hex");
  const cipher = createCipheriv("aes-256-gcm", API_V3_KEY, nonce);
  const bytes = Buffer.concat([cipher.update(JSON.stringify(content)), cipher.final(), cipher.getAuthTag()]);
  return { nonce, ciphertext: bytes.toString("base64") };
}

export async function startWechat() {
  const codes = new Set();
  const wechat = { trades: [], billed: [] };
  const bill = () => [BILL_COLUMNS, ...wechat.billed.map((fields) => `\`${fields.join(",`")}`)].join("\n");

  function answer({ pathname, searchParams }, body) {
    if (pathname === "/sns/oauth2/access_token")
      return codes.delete(searchParams.get("code")) ? { openid: "the-buyer" } : { errcode: 40163 };
    if (pathname === "/v3/bill/tradebill")
      return { download_url: `${url}/bill`, hash_value: createHash("sha1").update(bill()).digest("hex") };
    if (pathname.includes("/out-trade-no/")) {
      const trade = wechat.trades.find((it) => pathname.includes(it.out_trade_no));
      if (pathname.endsWith("/close") && trade.trade_state === "NOTPAY") trade.trade_state = "CLOSED";
      return trade;
    }
    const prompt = {
      "/v3/pay/transactions/native": { code_url: "weixin://wxpay/bizpayurl?pr=1" },
      "/v3/pay/transactions/h5": { h5_url: `${url}/h5` },
      "/v3/pay/transactions/jsapi": { prepay_id: "wx1" },
    }[pathname];
    if (prompt) wechat.trades.push({ ...JSON.parse(body), trade_state: "NOTPAY" });
    return prompt;
  }

  const server = createServer(async (request, response) => {
    const address = new URL(request.url, url);
    const { pathname, searchParams } = address;
    const json = JSON.stringify(answer(address, await text(request)));
    if (json) return response.writeHead(200, signatureOf(json)).end(json);
    if (pathname === "/connect/oauth2/authorize") {
      const code = randomBytes(8).toString("hex");
      codes.add(code);
      const back = `${searchParams.get("redirect_uri")}?code=${code}&state=${searchParams.get("state")}`;
      return response.writeHead(302, { Location: back }).end();
    }
    // Any other address is a cashier's page, which shows where its visitor came from.
    response.setHeader("Content-Type", "text/plain; charset=utf-8");
    response.end(pathname === "/bill" ? bill() : `Referer: ${request.headers.referer}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return Object.assign(wechat, {
    url,
    flags: [
      "--payments=wechat,alipay",
      ...["wechat-pay", "wechat-api", "wechat-open"].map((name) => `--${name}-url=${url}`),
      "--wechat-app-id=wx1234567890abcdef",
      "--wechat-app-secret=secret",
      "--wechat-mch-id=1900000001",
      "--wechat-serial=01",
      `--wechat-private-key-file=${KEYS}/merchant-key.pem`,
      `--wechat-api-v3-key=${API_V3_KEY}`,
      `--wechat-public-key-id=${KEY_ID}`,
      `--wechat-public-key-file=${KEYS}/provider-public.pem`,
      `--alipay-url=${url}/alipay`,
      "--alipay-app-id=2021000000000001",
      "--alipay-seller-id=2088000000000001",
      `--alipay-private-key-file=${KEYS}/merchant-key.pem`,
      `--alipay-public-key-file=${KEYS}/provider-public.pem`,
    ],
    /** Pays the latest trade, and tells the site. */
    async pay() {
      const trade = Object.assign(wechat.trades.at(-1), { trade_state: "SUCCESS" });
      const body = JSON.stringify({ event_type: "TRANSACTION.SUCCESS", resource: encrypted(trade) });
      const response = await fetch(trade.notify_url, { method: "POST", headers: signatureOf(body), body });
      if (!response.ok) throw new Error(`the callback was refused: ${await response.text()}`);
    },
    stop: () => server.close(),
  });
}
