"""The first page and the timeline of a team server."""


def test_hidden_memories_leave_no_trace_in_lists_counts_or_months(team):
    ana, ben = team.add_user("ana"), team.add_user("ben")

    def add(text, scope, month):
        memory = {"text": text, "scope": scope, "tags": ["ferry"]}
        memory["timestamp"] = f"2026-{month}-01T10:00:00Z"
        ana.post("/memories", json=memory).raise_for_status()

    def pages():
        paths = ("/", "/timeline", "/timeline?tag=ferry", "/timeline?when=2026-03", "/clues")
        replies = [ben.get(team.url + path) for path in (*paths, "/clue?name=ferry")]
        return [reply.raise_for_status().text for reply in replies]

    assert "memclaw team publish" in ben.get(f"{team.url}/").text
    add("The ferry leaves at nine.", "team", "01")
    add("The ferry is red.", "team", "02")
    before = pages()
    assert "leaves at nine" in before[0] and "Feb 2026" in before[2] and "is red" in before[5]
    assert not any(f'href="{path}' in before[0] for path in ("/injections", "/runs", "/forget"))
    add("The ferry is for sale.", "private", "03")
    assert pages() == before
