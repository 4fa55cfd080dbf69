def test_is_nested():
    pass
