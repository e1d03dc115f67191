"""Pipeline files, as Python's pipelines are saved to them and loaded from them."""

import json
import os
from dataclasses import dataclass
from typing import Any

from dali_rs import _graph, _native, _paths, _structure
from dali_rs._operators import SCHEMAS
from dali_rs._sources import Fed


@dataclass
class Loaded:
    """A pipeline file's content. The engine wires it."""

    content: dict[str, Any]
    directory: str | None

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Loaded":
        return Loaded(json.loads(_native.load_pipeline_file(path)), _paths.working_directory())

    @staticmethod
    def parse(data: bytes | str) -> "Loaded":
        text = data if isinstance(data, str) else bytes(data).decode("utf-8-sig", "replace")
        if not text.lstrip().startswith("{"):
            raise ValueError(
                "this is no pipeline file; those that NVIDIA DALI serialises are not read, so serialise it again"
            )
        return Loaded(json.loads(_native.parse_pipeline_file(text)), _paths.working_directory())

    def settings(self) -> dict[str, Any]:
        names = ("batch_size", "seed", "last_batch", "max_bad_samples", "limits")
        return {name: self.content[name] for name in names if name in self.content}

    def structure(self) -> Any:
        count = len(self.content["outputs"])
        try:
            structure = _from_json(self.content.get("structure", list(range(count))))
            if _structure.values_of(structure, structure) == list(range(count)):
                return structure
        except (KeyError, TypeError, ValueError):
            pass
        raise ValueError(f"the pipeline file's `structure` must hold the numbers of its {count} outputs, in order")

    def actions(self) -> list[Any]:
        """Its readers and sources, described as those of a graph are."""
        nodes = self.content["nodes"]
        fed = [name for node in nodes if node["op"] == "external_source" for name in node["outputs"]]
        readers = [node for node in nodes if node["op"].startswith("readers.")]
        declared = [_graph.Declared(node["op"], node.get("args", {}), []) for node in readers]
        return [*declared, *(Fed(name, "", None, None, False) for name in fed)]

    def uses_gpu(self) -> bool:
        return any(node.get("device") in ("gpu", "mixed") for node in self.content["nodes"])

    def plan(self) -> _native.Plan:
        def rebased(node: dict[str, Any]) -> dict[str, Any]:
            if not node["op"].startswith("readers."):
                return node
            return node | {"args": _paths.rebased(SCHEMAS[node["op"]], node.get("args", {}), self.directory)}

        return _native.Plan.from_json(json.dumps(self.content | {"nodes": list(map(rebased, self.content["nodes"]))}))


def with_structure(text: str, structure: Any) -> str:
    nested = {} if _structure.is_flat(structure) else {"structure": _to_json(structure)}
    return json.dumps(json.loads(text) | nested)


def _to_json(structure: Any) -> Any:
    """A dict is a list of pairs, since JSON keeps neither the order nor the types of keys."""
    if isinstance(structure, dict):
        return {"dict": [[key, _to_json(part)] for key, part in structure.items()]}
    return structure if isinstance(structure, int) else [_to_json(part) for part in structure]


def _from_json(saved: Any) -> Any:
    if isinstance(saved, dict):
        return {key: _from_json(part) for key, part in saved["dict"]}
    if not isinstance(saved, int | list):
        raise TypeError
    return saved if isinstance(saved, int) else tuple(map(_from_json, saved))
