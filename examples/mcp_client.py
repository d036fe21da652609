"""An MCP client reads a large commit through `resultstore mcp`. Needs git and `pip install mcp mcp-server-git`."""

import argparse
import asyncio
import re
import shutil
import subprocess
import sys
import tempfile

from mcp import Client, StdioServerParameters


async def main(folder: str) -> None:
    shutil.copy(argparse.__file__, folder)
    for step in ("init -q", "add .", "-c user.name=Example -c user.email=example@example.com commit -qm Import"):
        subprocess.run(["git", *step.split()], cwd=folder, check=True)

    server = [sys.executable, "-m", "mcp_server_git", "--repository", folder]
    proxy = ["-m", "resultstore", "mcp", "--root", f"{folder}/store", "--", *server]
    async with Client(StdioServerParameters(command=sys.executable, args=proxy)) as client:
        result = await client.call_tool("git_show", {"repo_path": folder, "revision": "HEAD"})
        stub = result.content[0].text
        print(stub)

        handle = re.search(r"r_[a-z0-9]+", stub)[0]
        result = await client.call_tool("read_result", {"handle": handle, "pattern": r"^\+class \w*Parser"})
        print(result.content[0].text)


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
