// Stands in for an OpenAI-compatible endpoint: it calls one tool, and then answers in two parts.

import { once } from "node:events";
import { createServer } from "node:http";

export const FIRST_PART = "Try <img src=x onerror=alert(1)> ";

export async function startModel() {
  const model = { rest: Promise.resolve(), ending: "stop", tool: ["search_places", "Old Street Noodles"] };
  const server = createServer(async (request, response) => {
    // It takes a webhook's messages too.
    if (request.url.endsWith("/hook")) return response.end();
    const { messages } = JSON.parse(Buffer.concat(await request.toArray()));
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.setHeader("Content-Type", "text/event-stream");
    if (messages.at(-1).role === "tool") {
      send({ content: FIRST_PART });
      await model.rest;
      send({ content: "the noodles [1]." }, model.ending);
    } else {
      const [name, query] = model.tool;
      const call = { name, arguments: JSON.stringify({ query }) };
      send({ tool_calls: [{ index: 0, id: "call-1", type: "function", function: call }] }, "tool_calls");
    }
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}/v1`, stop: () => server.close() });
}
