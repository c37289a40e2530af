from tests.live.sandbox import run_apart


def test_the_tutorial_goes_as_it_says_in_the_real_claude_code(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("tutorial")
    failures = "\n".join(run_apart(scratch, "tests.live.tutorial", ["claude-code"]))
    assert not failures, failures
