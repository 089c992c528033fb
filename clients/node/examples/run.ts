/** Publishes a flow file, runs it and prints its steps: `node dist/examples/run.js FILE`. */

import { readFile } from "node:fs/promises";
import { Client, SurefootError } from "../src/index.js";

const fileName = process.argv[2] ?? "flow.yaml";
const client = new Client(); // SUREFOOT_SERVER and SUREFOOT_TOKEN
try {
  const flow = await client.publish(await readFile(fileName), { fileName });
  const started = await client.start(flow.name);
  for await (const { steps, run } of client.watch(started.id)) {
    for (const step of steps) console.log(step.path, step.status);
    if (run?.endedAt) console.log(run.status, run.error?.message ?? run.output);
  }
} catch (error) {
  if (!(error instanceof SurefootError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
} finally {
  client.close();
}
