def test_the_command_takes_ids_files_and_folders(library, run, monkeypatch):
    monkeypatch.chdir(library.folder)
    assert run("delete", library.id_of("1.jpg"), "./2.jpg", "trip", *library.at).stdout == "3 removed.\n"
    assert library.shown() == {"private/4.jpg": "four"}
    assert (library.folder / "2.jpg").exists()


def test_a_name_that_stands_for_nothing_is_an_error(library, run, monkeypatch):
    monkeypatch.chdir(library.folder)
    result = run("delete", "1.jpg", "9.jpg", "", *library.at, status=1)
    assert (result.stdout, "no image with the id or path '9.jpg', ''" in result.stderr) == ("1 removed.\n", True)


def test_in_python_an_id_that_has_gone_is_not_taken_for_a_folder(library, monkeypatch):
    monkeypatch.chdir(library.folder)
    assert (library.index.delete("trip"), library.index.delete(str(library.folder / "trip"))) == (0, 1)
