// Uses sandq through the official TypeScript client. mcp_test.go runs it: node mcp_test.cjs PACKAGE TRANSPORT SANDQ
const assert = require("node:assert/strict");

const [name, transport, sandq] = process.argv.slice(2);
const from = (path) => require(`@modelcontextprotocol/${name}${path}`);
const [{ Client }, { StreamableHTTPClientTransport }, { StdioClientTransport }] =
  name === "sdk"
    ? [from("/client/index.js"), from("/client/streamableHttp.js"), from("/client/stdio.js")]
    : [from(""), from(""), from("/stdio")];

async function connect(key) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  const env = { SANDQ_ADDRESS: process.env.SANDQ_ADDRESS, SANDQ_API_KEY: key };
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(
    transport === "http"
      ? new StreamableHTTPClientTransport(new URL(`${process.env.SANDQ_URL}/mcp?secret=GIVEN`), { requestInit })
      : new StdioClientTransport({ command: sandq, args: ["mcp", "--secret", "GIVEN"], env }),
  );
  return client;
}

async function main() {
  await assert.rejects(connect("wrong"));
  const client = await connect(process.env.SANDQ_API_KEY);
  const call = async (tool, input, expected, isError = false) => {
    const result = await client.callTool({ name: tool, arguments: input });
    assert.match(result.content[0].text, expected);
    assert.equal(result.isError ?? false, isError);
    return result.content;
  };

  const { tools } = await client.listTools();
  const names = ["close_session", "get_result", "list_packages", "open_session", "run_code"];
  assert.deepEqual(tools.map((tool) => tool.name).sort(), names);
  await call("list_packages", { language: "py" }, /^runtime python .* numpy \d/);

  const files = [
    { path: "a", text: "6 ", base64: null },
    { path: "b", base64: "Nw==" },
  ];
  await call("run_code", { language: "bash", code: "cat a b -", stdin: "\u001b", files }, /\nstdout:\n\| 6 7\\x1b\n$/);
  await call("run_code", { code: "1 / 0", session_id: null }, /^FAILED, exit code 1\.\n.*\| ZeroDivisionError/s, true);
  const stdin = " ".repeat(name === "sdk" && transport === "stdio" ? 17 << 20 : 0);
  await call("run_code", { code: "1", language: "cobol", stdin }, /language: .*python/, true);
  await call("run_code", { language: "bash", code: "echo $GIVEN-$KEPT" }, /\| \*{8}-\n/);
  await call("run_code", { code: "1", secrets: ["KEPT"] }, /secrets/, true);
  await call("run_code", { source: "1" }, /source/, true);

  const [opened] = await call("open_session", {}, /^session_id: /);
  const session_id = opened.text.split(" ")[1];
  await call("run_code", { session_id, code: "x = [1, 4, 9]" }, /^SUCCEEDED/);
  await call("run_code", { session_id, code: "sum(x)" }, /\nvalue:\n\| 14\n/);
  const plot = `import os, matplotlib.pyplot as plt
plt.plot(x)
for name in "x.jpg", "cut.jpg", "cut.png":
    plt.savefig(name)
    if "cut" in name: os.truncate(name, 2000)
plt.show()`;
  const [, ...images] = await call("run_code", { session_id, code: plot, timeout_seconds: 50 }, /x\.jpg.*2 images are not shown/s);
  const starts = images.map((image) => [image.type, image.mimeType, image.data.slice(0, 4)]);
  assert.deepEqual(starts, [
    ["image", "image/png", "iVBO"],
    ["image", "image/jpeg", "/9j/"],
  ]);
  await call("close_session", { session_id }, /ended/);
  await call("run_code", { session_id, code: "x" }, /session/, true);

  const [held] = await call("run_code", { language: "javascript", code: "console.log(2)" }, /^AWAITING_APPROVAL/);
  const execution_id = held.text.match(/execution (\S+)/)[1];
  const headers = { Authorization: `Bearer ${process.env.APPROVER_KEY}` };
  const body = JSON.stringify({ reason: "harmless" });
  await fetch(`${process.env.SANDQ_URL}/v1/executions/${execution_id}:approve`, { method: "POST", headers, body });
  await call("get_result", { execution_id }, /^SUCCEEDED.*\| 2\n/s);
  await client.close();
}

main();
