"""What a Markdown page holds, as GitHub shows it."""

import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt


class Page:
    def __init__(self, path):
        self.path = path
        self._tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))
        inline = [part for token in self._tokens for part in token.children or ()]
        self.blocks = [token for token in self._tokens if token.type in ("fence", "code_block")]
        self.spans = [part.content for part in inline if part.type == "code_inline"]
        self.links = [target for part in inline if (target := part.attrGet("href") or part.attrGet("src"))]

    def anchors(self):
        found = []
        for token, title in zip(self._tokens, self._tokens[1:], strict=False):
            if token.type == "heading_open":
                words = "".join(part.content for part in title.children).lower()
                found.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
        return {name + f"-{k}" * bool(k) for name in found for k in range(found.count(name))}

    def dead_links(self):
        def leads(link):
            target = self.path.parent / unquote(link.path) if link.path else self.path
            return target.exists() and (not link.fragment or unquote(link.fragment) in Page(target).anchors())

        return [link for link in self.links if not urlsplit(link).scheme and not leads(urlsplit(link))]
