// A payment gateway, as docs/gateway.md describes it. It confirms every refund, and reports what a test tells it to.

import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const PRICE = 990;

const paid = (payment, more) => ({ payment_id: payment, status: "paid", amount: PRICE, currency: "CNY", ...more });

export async function startGateway() {
  const secret = randomBytes(32);
  const server = createServer(async (request, response) => {
    const { id, payment_id: payment, amount } = await json(request);
    const answers = {
      "/checkouts": { checkout_url: "weixin://pay/1" },
      "/inquiries": { payment_id: payment, status: "open" },
      "/refunds": paid(payment, { refunds: [{ id, amount, status: "confirmed" }] }),
    };
    response.setHeader("Content-Type", "application/json").end(JSON.stringify(answers[request.url]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    flags: [
      "--payments=gateway",
      `--gateway-url=http://127.0.0.1:${server.address().port}`,
      `--gateway-secrets=whsec_${secret.toString("base64")}`,
    ],
    /** Tells the site that a payment has arrived, with its `refunds` or `disputes`. */
    async report(site, payment, more) {
      const id = randomUUID();
      const now = Math.floor(Date.now() / 1000);
      const body = JSON.stringify(paid(payment, more));
      const signature = createHmac("sha256", secret).update(`${id}.${now}.${body}`).digest("base64");
      const headers = { "webhook-id": id, "webhook-timestamp": now, "webhook-signature": `v1,${signature}` };
      const response = await fetch(`${site.url}/v1/payments/gateway/callback`, { method: "POST", headers, body });
      if (!response.ok) throw new Error(`the report was refused: ${await response.text()}`);
      // The answer to any command has the log's position, which later pages then wait for.
      await site.admin.call("PATCH", "/me", {});
    },
    stop: () => server.close(),
  };
}
