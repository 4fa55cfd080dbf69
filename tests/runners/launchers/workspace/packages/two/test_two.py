def test_in_pytest():
    pass
