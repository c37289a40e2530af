// Hands OpenClaw's events to `memclaw hook openclaw`, which makes every decision.
import { spawn } from "node:child_process";

const PROMPT_HOOK = "before_prompt_build";
const HOOKS = [PROMPT_HOOK, "agent_end", "before_compaction", "before_reset", "session_end"];
const CONTEXT_KEYS = ["prependContext", "prependSystemContext"];
const DEFAULT_TIMEOUT_MS = 5000;
const MAX_MESSAGES = 200;
const MAX_PROMPT_MESSAGES = 60;
const PATH_KEYS = ["path", "file_path"];
const MAX_REPLY_CHARACTERS = 1 << 20;

export default {
  id: "memclaw",
  name: "memclaw",
  description: "Recalls from, and logs to, a memclaw store",
  register(api) {
    const { command = ["memclaw"], timeoutMs = DEFAULT_TIMEOUT_MS } = api.pluginConfig ?? {};
    for (const hook of HOOKS) {
      api.on(hook, async (event, ctx) => {
        try {
          const request = { hook, event: slimEvent(hook, event), ctx: serializable(ctx) };
          const reply = await run(command, JSON.stringify(request), timeoutMs);
          return hook === PROMPT_HOOK ? contextOf(reply, api.logger) : undefined;
        } catch (error) {
          api.logger?.warn?.(`memclaw: ${hook} was skipped: ${error?.message}`);
          return undefined;
        }
      });
    }
  },
};

function run([program, ...options], input, timeoutMs) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, [...options, "hook", "openclaw"], {
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    });
    const timer = setTimeout(() => fail(`gave no answer within ${timeoutMs} ms`), timeoutMs);
    const fail = (cause) => {
      clearTimeout(timer);
      if (child.pid) child.kill("SIGKILL");
      child.stdin?.destroy();
      child.stdout?.destroy();
      reject(new Error(`${program} ${cause}. Check \`memclaw status\`, or install again.`));
    };
    let output = "";
    child.on("error", (error) => fail(`cannot be started (${error.code})`));
    child.on("close", (status, signal) => {
      clearTimeout(timer);
      if (status === 0) resolve(output);
      else fail(`ended with ${status ?? signal}`);
    });
    child.stdout.on("error", (error) => fail(`cannot be read (${error.code})`));
    child.stdout.setEncoding("utf8").on("data", (text) => {
      output += text;
      if (output.length > MAX_REPLY_CHARACTERS) fail("printed too much");
    });
    // A child that exits before reading breaks the pipe; unhandled, that would end the Gateway.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

function contextOf(output, logger) {
  const reply = JSON.parse(output.trim() || "{}");
  if (typeof reply.warning === "string") logger?.warn?.(`memclaw: ${reply.warning}`);
  const keys = CONTEXT_KEYS.filter((key) => typeof reply[key] === "string" && reply[key]);
  return keys.length ? Object.fromEntries(keys.map((key) => [key, reply[key]])) : undefined;
}

function slimEvent(hook, event) {
  const { messages, ...rest } = event ?? {};
  if (!Array.isArray(messages)) return serializable(rest);
  const spoken = messages.filter((message) => ["user", "assistant"].includes(message?.role));
  const most = hook === PROMPT_HOOK ? MAX_PROMPT_MESSAGES : MAX_MESSAGES;
  // A long run has more steps than that, and its prompt must not fall away.
  const prompt = hook === PROMPT_HOOK ? -1 : spoken.findLastIndex(({ role }) => role === "user");
  const start = Math.min(Math.max(0, spoken.length - most), prompt < 0 ? Infinity : prompt);
  return { ...serializable(rest), messages: spoken.slice(start).map(slimMessage) };
}

function slimMessage({ content, ...rest }) {
  const slim = Array.isArray(content) ? content.flatMap(slimBlock) : content;
  return serializable({ ...rest, content: slim });
}

function slimBlock(block) {
  if (block?.type === "text") return [{ type: "text", text: block.text }];
  if (block?.type !== "toolCall") return [];
  const path = PATH_KEYS.map((key) => block.arguments?.[key]).find((it) => typeof it === "string");
  return [{ type: "toolCall", name: block.name, arguments: path && { path } }];
}

// The host may attach live objects, and one of them must not cost the whole event.
function serializable(object) {
  const entries = Object.entries(object ?? {}).filter(([, value]) => {
    try {
      return JSON.stringify(value) !== undefined;
    } catch {
      return false;
    }
  });
  return Object.fromEntries(entries);
}
