"""Files whose id columns have different names are not paired by position in different orders."""

import pytest

from tests.sources.files.samples import save

SCORE = "score --true t.csv:y --pred p.csv:y --metrics mae --format json"


@pytest.mark.parametrize("name", ["row", ""])
@pytest.mark.parametrize("ids", ["123", "abc"])
def test_refused_with_a_remedy_that_works(command, name, ids):
    first, second, third = ids
    save("t.csv", f"Id,y,usage\n{first},10,x\n{second},20,x\n{third},30,z\n")
    rows = f"{third},36\n{first},9\n{second},22\n"
    save("p.csv", f"{name},y\n{rows}")
    message = command(SCORE, 1).message
    assert "different orders" in message
    assert "Name both columns 'Id' and pair them with --on Id" in message
    save("p.csv", f"Id,y\n{rows}")
    assert command(f"{SCORE} --on Id").json["metrics"]["mae"] == 3


@pytest.mark.parametrize("ids", ["312", "012", "112"])
def test_the_same_order_or_other_values_pair_by_position(command, ids):
    save("t.csv", "Id,y\n3,10\n1,20\n2,30\n")
    save("p.csv", "row,y\n{},9\n{},22\n{},36\n".format(*ids))
    assert command(SCORE).json["metrics"]["mae"] == 3
