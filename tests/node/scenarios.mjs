// What test_client.py has the client do: `node scenarios.mjs NAME ARGUMENT…`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client, LargeList, digitsOf, parseJson, toJson } from "../../clients/node/dist/src/index.js";

const ECHO = { id: "echo", transform: "${{ inputs }}" };
const APPROVAL = { id: "ask", approval: { message: "Go on?" } };
const step = (id, config, kind = "write") => ({ id, plugin: { kind, config } });
const publish = (name, ...steps) => client.publish(JSON.stringify({ name, steps }));

async function listed(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

const scenarios = {
  async backup(file) {
    console.log(await client.backup(file));
    await assert.rejects(client.backup(file), { code: "EEXIST" });
    await assert.rejects(client.backup(`${file}.2`, { signal: AbortSignal.abort() }));
  },

  async operating() {
    await publish("it", ECHO, step("ship", { fail: "none" }));
    const first = await client.run("it");
    const second = await client.run("it", {}, { labels: { n: "2" } });
    const steps = [ECHO, step("ship", {})];
    const source = JSON.stringify({ name: "it", steps, triggers: [{ schedule: "@yearly" }] });
    await assert.rejects(client.publish(source, { expectedVersion: 0 }), { kind: "conflict" });
    assert.equal((await client.publish(source)).triggerChanges[0].change, "added");
    const plan = await client.planResume(first.id, { version: "latest" });
    assert.deepEqual([plan.kept, plan.willRun, plan.keptCount], [["echo"], ["ship"], 1]);
    await client.resume(first.id, { outputs: { ship: { by: "hand" } } });
    assert.deepEqual((await client.wait(first.id)).output, { by: "hand" });

    const tried = [ECHO, { id: "ship", transform: "${{ [nodes.echo.output] }}" }];
    const { draft } = await client.publish(JSON.stringify({ name: "it", steps: tried }), { draft: true });
    assert.deepEqual((await client.getFlow("it", 0, { draft })).definition.steps, tried);
    const trial = await client.run("it", {}, { draft, step: "ship", withRun: first.id });
    assert.deepEqual([trial.draft, trial.output], [1, [{}]]);
    assert.equal((await client.replay(first.id, { version: 1 })).version, 1);

    const filter = { labels: { n: "2" }, since: new Date(0), flowContains: "T" };
    const batch = await client.startBatch({ resume: { version: "latest" } }, filter);
    assert.equal((await client.getBatch(batch.id, { wait: true })).done, 1);
    assert.equal((await listed(client.batchRuns(batch.id)))[0].runId, second.id);
    const made = await client.backfill("it", new Date("2020-01-01"), new Date("2021-01-01"));
    assert.equal(made.length, 2);
    assert.ok((await client.pause("it")).paused && !(await client.unpause("it")).paused);
    assert.equal((await client.rollback("it", 1)).version, 3);
    assert.ok((await client.retire("it")).retired);

    const { token } = await client.createToken("eve", "viewer");
    const eve = new Client({ token });
    assert.equal((await eve.whoAmI()).role, "viewer");
    await assert.rejects(eve.pause("it"), { kind: "forbidden" });
    eve.close();
    await client.revokeToken("eve");
    assert.deepEqual(await listed(client.tokens()), []);
    assert.equal((await listed(client.audit()))[0].action, "revoke_token");
  },

  async events() {
    const waits = { id: "next", wait_for: { event: "paid", key: "${{ inputs.order }}" } };
    const labels = { order: "${{ inputs.order }}" };
    await client.publish(JSON.stringify({ name: "waits", labels, steps: [waits] }));
    const early = { key: 7, data: { cents: 10n ** 20n }, requestId: "once" };
    for (const _ of [1, 2]) assert.equal(await client.sendEvent("paid", early), undefined);
    const first = await client.run("waits", { order: "7" }, { labels: { by: "me" } });
    assert.deepEqual([first.output, first.labels], [early.data, { order: "7", by: "me" }]);

    const { id } = await client.start("waits", { order: 7 });
    for await (const { run } of client.watch(id)) if (run?.status === "waiting") break;
    assert.equal(await client.sendEvent("paid", { key: "7" }), id);
    assert.equal((await client.wait(id)).output, null);
    const found = await listed(client.runs({ labels: { order: "7", by: "me" } }));
    assert.deepEqual(found.map((run) => run.id), [first.id]);
    await assert.rejects(client.sendEvent(""), { kind: "invalid_request" });
  },

  async undo() {
    const work = { ...step("work", {}), undo: [step("back", {})] };
    await publish("undoable", work, APPROVAL);
    for (const [noUndo, status] of [[undefined, "undone"], [true, "success"]]) {
      const { id } = await client.run("undoable");
      await client.cancel(id, { noUndo });
      assert.equal((await client.wait(id)).status, "cancelled");
      assert.equal((await listed(client.steps(id)))[0].status, status);
    }
  },

  async links(approved, rejected) {
    const stranger = new Client({ token: "" });
    await assert.rejects(listed(stranger.runs()), { kind: "unauthenticated" });
    const { status, message } = await stranger.getApproval(approved);
    assert.deepEqual([status, message], ["open", "Go on?"]);
    const answer = await stranger.answerApproval(approved, { by: "Kim", comment: "Yes" });
    assert.equal(answer.status, "approved");
    await assert.rejects(stranger.answerApproval(approved), { kind: "conflict" });
    assert.equal((await stranger.answerApproval(rejected, { reject: true })).status, "rejected");
    await assert.rejects(stranger.getApproval(`${approved}0`), { kind: "not_found" });
    stranger.close();
  },

  async data() {
    await publish("echo", ECHO);
    const inputs = {
      big: [2n ** 53n + 1n, -(10n ** 40n), 2 ** 53 - 1, 0.1234567890123456, 1e300],
      text: ['\0 é 😀 \ud800 "12345678901234567890', "\\", "12345678901234567890"],
      ["__proto__"]: { polluted: true },
      lookalike: { $large: "rows-1", length: 2 },
      long: "x".repeat(12_000_000),
    };
    const run = await client.run("echo", inputs);
    assert.equal(run.status, "success");
    assert.deepEqual(run.output, inputs);
    assert.ok(run.endedAt >= run.createdAt && run.createdAt instanceof Date);
    const exact = '{"n":[10.50,2.0,1.234567890123456789,1E+3,0.0000001,-0.0,0.5],"s":"1.0"}';
    const { output } = await client.run("echo", parseJson(exact));
    assert.deepEqual([toJson(output), output.n[0], digitsOf(output.n, 0)], [exact, 10.5, "10.50"]);
    output.n[0] += 1;
    assert.equal(digitsOf(output.n, 0), "11.5");
    assert.throws(() => parseJson("[01.0]"), SyntaxError);
    assert.deepEqual(parseJson(toJson({ a: undefined, b: new Date(0) })), {
      b: "1970-01-01T00:00:00.000Z",
    });
    for (const value of [NaN, Infinity, [undefined], new Map(), () => 1]) {
      await assert.rejects(client.start("echo", { value }), TypeError);
    }
  },

  async lists() {
    const items = [...Array(250).keys()];
    const says = step("says", { log: items.map((n) => ["info", `${n}`]) });
    await publish("many", { id: "each", loop: { items, steps: [ECHO] } }, says);
    const { id } = await client.run("many");
    const steps = await listed(client.steps(id));
    assert.equal(steps.length, 252);
    assert.equal(steps[0].loop.ok, 250);
    const iterations = await listed(client.iterations(id, "each", { fromIndex: 10 }));
    assert.deepEqual(
      iterations.map((each) => each.index),
      items.slice(10),
    );
    const lines = (await listed(client.logs(id, "says"))).filter((line) => line.attempt);
    assert.deepEqual(
      lines.map((line) => Number(line.text)),
      items,
    );

    await publish("echo", ECHO);
    assert.equal((await publish("echo", ECHO)).created, false);
    await Promise.all(items.map(() => client.run("echo")));
    assert.equal(new Set((await listed(client.runs({ flow: "echo" }))).map((r) => r.id)).size, 250);
    assert.deepEqual(
      (await listed(client.flows())).map((flow) => flow.name),
      ["echo", "many"],
    );
    assert.deepEqual((await client.getFlow("echo")).definition.steps, [ECHO]);
    assert.deepEqual((await listed(client.executors()))[0].kinds, ["read", "write"]);
  },

  async large() {
    await publish("rows", step("a", { rows: 9000, text: "x".repeat(1000) }, "read"));
    const { rows } = (await client.run("rows")).output;
    assert.ok(rows instanceof LargeList);
    assert.deepEqual(
      (await listed(rows)).map((row) => row.n),
      [...Array(rows.length).keys()],
    );
    assert.equal(rows.length, 9000);
  },

  async changes() {
    await publish("pay", APPROVAL, step("charge", { fail: "unknown" }));
    const { id, needsPerson } = await client.run("pay", {}, { requestId: "once" });
    assert.ok(needsPerson);
    assert.equal((await client.start("pay", {}, { requestId: "once" })).id, id);
    await client.approve(id, "ask", { by: "ada" });
    assert.equal((await client.wait(id)).status, "outcome_unknown");
    await client.reconcile(id, "charge", "failed", { attempt: 1 });
    assert.equal((await client.wait(id)).error.stepId, "charge");
    await client.resume(id);
    await client.wait(id);
    await client.reconcile(id, "charge", "succeeded", { attempt: 2, output: 10n ** 20n });
    assert.equal((await client.wait(id)).output, 10n ** 20n);
    const again = await client.replay(id);
    await client.cancel(again.id);
    assert.equal((await client.wait(again.id)).status, "cancelled");
    assert.equal((await client.getRun(id)).status, "success");
  },

  async watching() {
    await publish("asks", ECHO, APPROVAL);
    const { id } = await client.run("asks");
    let cursor;
    for await ({ cursor } of client.watch(id)) break;
    await client.approve(id, "ask");
    const rest = await listed(client.watch(id, { cursor }));
    assert.deepEqual([...new Set(rest.flatMap((u) => u.steps.map((s) => s.path)))], ["ask"]);
    assert.equal(rest.at(-1).run.status, "success");

    await publish("stuck", step("a", { gate: "never" }));
    const stuck = await client.start("stuck");
    const soon = () => ({ signal: AbortSignal.timeout(50) });
    await assert.rejects(client.wait(stuck.id, soon()), { name: "TimeoutError" });
    await assert.rejects(listed(client.watch(stuck.id, soon())), { name: "TimeoutError" });
    const waiting = client.wait(stuck.id);
    await client.getRun(stuck.id);
    client.close();
    await assert.rejects(waiting, { message: "the client is closed" });
  },

  async refusals() {
    for (const unsendable of [
      () => client.getFlow("echo", -1),
      () => client.start("echo", {}, { version: 1.5 }),
      () => listed(client.watch("run", { cursor: -1 })),
    ]) {
      await assert.rejects(unsendable, { kind: "invalid_request" });
    }
    const source = "name: bad\nsteps:\n  - id: a\n    transform: 1\n    retyr: 2\n";
    await assert.rejects(client.publish(source, { fileName: "bad.yaml" }), ({ kind, problems }) => {
      const [{ code, file, line, step, hint }] = problems;
      assert.deepEqual(
        [kind, code, file, line, step],
        ["invalid_request", "invalid_flow", "bad.yaml", 5, "a"],
      );
      return /retry/.test(hint);
    });
    const scripted = "name: s\nsteps: [{id: a, script: {file: a.py}}]";
    await assert.rejects(client.publish(scripted), (e) => e.problems[0].missingFile === "a.py");
    await client.publish(scripted, { files: { "a.py": Buffer.from("def main(): pass") } });

    await publish("echo", ECHO);
    await assert.rejects(listed(client.watch("none")), {
      name: "SurefootError",
      kind: "not_found",
    });
    await assert.rejects(client.cancel((await client.run("echo")).id), { kind: "conflict" });
    await assert.rejects(client.run("echo", { a: "x".repeat(2 ** 25) }), { kind: "limit_reached" });
    await assert.rejects(new Client({ token: "wrong" }).getRun("a"), { kind: "unauthenticated" });
    for (const address of ["surefoot.invalid:7700", "127.0.0.1.invalid:7700"]) {
      assert.throws(() => new Client({ address }), /without TLS/);
    }
  },

  async absent(address) {
    const call = new Client({ address, connectTimeoutMs: 100 }).getRun("a");
    await assert.rejects(call, { kind: "unavailable", message: /ECONNREFUSED/ });
  },

  async tls(...files) {
    const [cert, key, ca] = files.map((file) => readFileSync(file));
    const runs = (tls) => listed(new Client({ tls, connectTimeoutMs: 0 }).runs());
    assert.deepEqual(await runs({ cert, key, ca }), []);
    for (const tls of [undefined, { ca }, { cert, key }]) {
      await assert.rejects(runs(tls), { kind: "unavailable" });
    }
  },

  async start(flow) {
    console.log((await client.start(flow)).id);
  },

  async outage() {
    await publish("held", ECHO, APPROVAL, { ...ECHO, id: "after" });
    await publish("nowhere", step("a", {}));
    const { id } = await client.run("held");
    const watch = client.watch(id);
    await watch.next();
    const [rest, waited] = [listed(watch), client.run("nowhere")];
    while (!(await listed(client.runs({ flow: "nowhere" }))).length);
    console.log("ready");
    for await (const _ of process.stdin) break; // The server has been killed.

    await client.approve(id, "ask");
    const paths = (await rest).flatMap((update) => update.steps.map((each) => each.path));
    assert.deepEqual([...new Set(paths)], ["ask", "after"]);
    const [only, ...others] = await listed(client.runs({ flow: "nowhere" }));
    await client.cancel(only.id);
    assert.deepEqual([(await waited).id, others], [only.id, []]);
  },
};

const [name, ...args] = process.argv.slice(2);
const client = new Client();
await scenarios[name](...args);
client.close();
