// The Node client for interfaces.py. It reads a request on each line, and answers with the time.

import { createInterface } from "node:readline";
import { Client } from "../clients/node/dist/src/index.js";

const client = new Client();
for await (const line of createInterface({ input: process.stdin })) {
  const { flow, inputs } = JSON.parse(line);
  const began = performance.now();
  const { status, output } = await client.run(flow, inputs);
  console.log(JSON.stringify([(performance.now() - began) / 1000, status, output ?? null]));
}
client.close();
