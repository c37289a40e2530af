# Hands the event $1 to memclaw, or says once in a conversation that memclaw is missing.
# hooks.json turns every failure into status 1, because status 2 would reject the user's prompt.
if command -v memclaw >/dev/null 2>&1; then
    exec memclaw hook claude-code --plugin
fi
cat >/dev/null
[ "$1" = SessionStart ] || exit 0
# The hooks of `memclaw install` name their own Python, and so work without PATH.
[ -f "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/memclaw-install.json" ] && exit 0
cat <<'MESSAGE'
{"systemMessage": "memclaw: nothing is recalled or remembered, because the plugin cannot find the memclaw command on PATH. In a memclaw checkout, run: pipx install \".[mcp]\". If it is installed already, run `memclaw install claude-code`. Then start Claude Code again."}
MESSAGE
