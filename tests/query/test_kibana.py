"""Kibana itself isn't run: its objects are checked against the index, and its link against a real server."""

import json
import re
from urllib.parse import unquote

import prison

from crosslens import Index, Item
from tests.http_servers import serving
from tests.pictures import jpeg


def test_the_objects_refer_only_to_each_other_and_to_real_fields(elastic, shapes_index, run):
    shapes_index.copy_to(Index(elastic.url))
    written = run("kibana", "--index", elastic.url, "--out", "-").stdout
    view, search, dashboard = objects = [json.loads(line) for line in written.splitlines()]
    known = {(each["type"], each["id"]) for each in objects}
    assert {(ref["type"], ref["id"]) for each in objects for ref in each["references"]} < known
    capabilities = elastic("GET", f"{view['attributes']['title']}/_field_caps?fields=*")["fields"]
    assert set(re.findall(r"crosslens\.\w+\b(?!\*)", written)) <= capabilities.keys()
    assert json.loads(view["attributes"]["fieldFormatMap"])["crosslens.thumbnail"]["params"]["type"] == "img"
    assert "crosslens.thumbnail" in search["attributes"]["columns"]
    charted = re.findall(r'"sourceField": "(crosslens\.\w+)"', dashboard["attributes"]["panelsJSON"])
    assert [next(iter(capabilities[field].values()))["aggregatable"] for field in charted] == [True] * 3


def test_installing_posts_the_objects_and_keeps_edited_ones(run):
    requests, reply = [], {"success": True}

    def kibana(*request):
        requests.append(request)
        return 200, {}, json.dumps(reply).encode()

    with serving(kibana) as url:
        command = ("kibana", f"{url}/s/team", "--index", f"{url}/photos", "--api-key", "a2V5")
        assert run(*command).stdout.startswith(f"{url}/s/team/app/dashboards#/view/crosslens-")
        reply = {"success": False, "errors": [{"error": {"type": "conflict"}}]}
        assert "--overwrite" in run(*command, status=1).stderr
    method, path, headers, body = requests[0]
    assert (method, path) == ("POST", "/s/team/api/saved_objects/_import")
    assert (headers["kbn-xsrf"], headers["authorization"]) == ("true", "ApiKey a2V5")
    assert b'filename="crosslens.ndjson"' in body


def test_the_link_holds_a_query_that_gives_the_results_in_order(elastic, tiny, run):
    Index(elastic.url, tiny).add([Item(f"it's!(#{n}&)", jpeg(seed=n), {"sku": f"AB-10{n}"}) for n in range(8)])
    search = ("search", "AB-103", "-k", 5, "--index", elastic.url)
    link = run(*search, "--kibana", "https://user:s3cret@kibana.example:5601/").stdout.strip()
    page, _, state = link.partition("#/?_a=")
    state = prison.loads(unquote(state))
    hits = elastic("POST", f"{elastic.name}/_search", {"query": state["query"]["query"]})["hits"]["hits"]
    assert page == "https://kibana.example:5601/app/discover"
    assert [hit["_id"] for hit in hits] == [row["id"] for row in run(*search, "--json").rows]
