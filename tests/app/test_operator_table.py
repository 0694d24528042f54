"""The operator table says what PyTorch does, and its examples prove it."""

import pytest

COLUMNS = ("shares", "accepts", "contiguous")


def table(server, **query):
    response = server.http.get("/api/v1/operator-table", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def column_by_operator(answer, field):
    return {row["operator"]: tuple(row[column][field] for column in COLUMNS) for row in answer["rows"]}


def test_it_depends_exactly_where_it_does(server):
    assert column_by_operator(table(server), "in_general") == {
        "view": ("always", "depends", "depends"),
        "reshape": ("depends", "always", "depends"),
        "transpose": ("always", "always", "depends"),
        "permute": ("always", "always", "depends"),
        "narrow": ("always", "always", "depends"),
        "expand": ("always", "always", "depends"),
        "repeat": ("never", "always", "always"),
        "contiguous": ("depends", "always", "always"),
    }


def test_the_answers_are_for_the_chosen_input(server):
    transposed = table(server, shape="(2, 3)", layout="transposed")
    assert (transposed["shape"], transposed["strides"], transposed["contiguous"]) == ([3, 2], [1, 3], False)
    answers = column_by_operator(transposed, "answer")
    assert (answers["view"], answers["reshape"]) == ((None, False, None), (False, True, True))
    # Every other column of an even number of them can still be read with one stride.
    assert column_by_operator(table(server, shape="2 x 4", layout="stepped"), "answer")["view"] == (True, True, False)


def test_every_example_proves_its_answer(server, run):
    def outcome(code, column):
        trace = run(code)
        if trace["error"]:
            return False if column == "accepts" else None
        return column == "accepts" or trace["stdout"] == "True\n"

    for row in table(server, layout="transposed")["rows"]:
        for column in COLUMNS:
            cell = row[column]
            assert outcome(cell["example"], column) == cell["answer"]
            if cell["in_general"] == "depends":
                assert outcome(cell["other_example"], column) not in (cell["answer"], None)


@pytest.mark.parametrize("shape", ["5", "1,1", "32,3,224,224", "2,1,2,1,2,1"])
@pytest.mark.parametrize("layout", ["transposed", "expanded"])
def test_any_rank_and_real_sizes_work(server, shape, layout):
    answers = column_by_operator(table(server, shape=shape, layout=layout), "answer")
    assert all(accepts for operator, (_, accepts, _) in answers.items() if operator != "view")


@pytest.mark.parametrize("shape", ["", "0,3", "-1,2", "2.5", "a", "1,1,1,1,1,1,1", "99999,99999", "9" * 5000])
def test_a_bad_shape_is_refused_in_words(server, shape):
    response = server.http.get("/api/v1/operator-table", params={"shape": shape, "lang": "ko"})
    assert response.status_code == 422
    assert "shape은" in response.json()["detail"]
