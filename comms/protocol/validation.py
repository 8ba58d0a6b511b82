"""Say in one line what pydantic refused."""

from pydantic import BaseModel, ValidationError

from comms.protocol.inert import slug


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Names each key and what it should be. It never repeats a value: that may be private text."""
    problems = []
    for problem in error.errors(include_input=False)[:5]:
        key = ".".join(slug(str(part)) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            known = f" (known: {', '.join(model.model_fields)})" if len(problem["loc"]) == 1 else ""
            problems.append(f"`{key}` is not a known key{known}")
        elif problem["type"] == "missing":
            problems.append(f"`{key}` is required")
        else:
            said = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            said = said[0].lower() + said[1:]
            problems.append(f"`{key}` {said}" if key else said)
    return "; ".join(problems)
