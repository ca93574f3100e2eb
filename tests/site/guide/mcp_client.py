"""An outside agent, on the official SDK. Prints what it finds at a URL, under the newest protocol and the older one."""

import asyncio
import json
import sys

from mcp import Client


async def main():
    for mode in ("auto", "legacy"):
        async with Client(sys.argv[1], mode=mode) as client:
            tools = (await client.list_tools()).tools
            found = await client.call_tool("search_places", {"query": "面馆"})
            refused = await client.call_tool("search_places", {"limit": 0})
            title = json.loads(found.content[0].text)["results"][0]["title"]
            print(len(tools), all(tool.annotations.read_only_hint for tool in tools), title, refused.is_error)


asyncio.run(main())
