"""A head that `repair` trained, applied by `serve`."""

import json
import re

from scripted_server import ScriptedServer, completion
from serving import create, gathered, served

from selfmend import api
from selfmend.repair.upturn import INSTRUCTION


def reasoner(body):
    """It slips in every second case, and is rescued only if the slip is cut."""
    texts = [message["content"] for message in body["messages"]]
    if INSTRUCTION in texts[-1]:
        return completion(f"The answer is {7 if 'guess' in texts[1] else 6}.", usage=(10, 3))
    slips = int(re.search(r"\d+", texts[0])[0]) % 2
    return completion("Add.\n\nA guess.\n\nThe answer is 7." if slips else "The answer is 6.", usage=(10, 3))


def test_a_trained_head_repairs_a_slip_and_leaves_a_right_reply(tmp_path, tiny_model):
    data = tmp_path / "cases.jsonl"
    data.write_text("".join(json.dumps({"question": f"Case {n}.", "answer": "6"}) + "\n" for n in range(80)))
    with ScriptedServer(reasoner) as upstream:
        flags = {"base_url": upstream.url, "encoder": tiny_model(), "continuations": 1, "limit": 2}
        head = api.repair("m", data=data, policies=["upturn"], out=tmp_path / "run", **flags).folder
        with served(base_url=upstream.url, policy="upturn", head=head) as client:
            upstream.bodies.clear()
            right = create(client, messages=[{"role": "user", "content": "Case 100."}])
            assert len(upstream.bodies) == 1
            repaired = gathered(client, messages=[{"role": "user", "content": "Case 101."}])
            assert [each["content"] for each in upstream.bodies[-1]["messages"][1:]] == ["Add.", INSTRUCTION]
    assert right.choices[0].message.content == repaired.choices[0].message.content == "The answer is 6."
    assert right.usage.prompt_tokens > 10
    with served(tiny_model(), policy="upturn", head=head, gate_threshold=1, max_tokens=4) as client:
        assert 4 < create(client).usage.completion_tokens <= 8
