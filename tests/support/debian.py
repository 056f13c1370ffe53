"""Unpacks packages of another Debian release, from this system's apt source. Installs nothing."""

import getpass
from pathlib import Path

from support import process

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PATIENCE_S = 900


class Release:
    def __init__(self, name: str, folder: Path):
        """Keeps the release's index, and what it downloads, in the empty `folder`."""
        uris = process.output(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                               "Label: Debian"]).split()
        if not uris:
            raise process.Failed("apt has no Debian source")
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {uris[0]} {name} main\n")
        self.folder = folder
        self.settings = [
            f"-oDir::Etc::SourceList={folder}/sources.list", "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={folder}/lists", "-oDir::State::status=/dev/null",
            f"-oDir::Cache={folder}/lists", f"-oAPT::Sandbox::User={getpass.getuser()}",
            "-oAcquire::Languages=none",
        ]  # fmt: skip
        self.apt("apt-get", "-qq", "update")

    def apt(self, tool: str, *arguments: str) -> str:
        command = [tool, *self.settings, *arguments]
        return process.output(command, cwd=self.folder, timeout_s=PATIENCE_S)

    def unpack(self, packages: list[str], root: Path) -> None:
        self.apt("apt-get", "-qq", "download", *packages)
        for package in self.folder.glob("*.deb"):
            process.output(["dpkg", "-x", package, root], timeout_s=PATIENCE_S)
            package.unlink()
