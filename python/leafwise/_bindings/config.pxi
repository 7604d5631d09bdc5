import json
from collections.abc import Mapping
from numbers import Number
from os import PathLike, fsdecode


cdef extern from "leafwise/config.h" namespace "leafwise" nogil:
    cdef enum class ParameterRole:
        pass

    cdef struct PreferredSplit:
        int feature
        double threshold
        double weight

    cdef cppclass CppConfig "leafwise::Config":
        vector[PreferredSplit] preferences
        int num_threads
        int verbosity
        string objective
        vector[string] metric
        vector[string] warnings

        @staticmethod
        CppConfig Parse(const vector[pair[string, string]]&) except +translate_exception
        cpp_bool IsSet(string) except +translate_exception
        string ValueAsText(string) except +translate_exception
        vector[string] ChangedNames() except +translate_exception

    cdef cppclass ParameterInfo:
        const char* section
        const char* name
        const char* type
        ParameterRole role
        const char* domain
        const char* aliases
        const char* help

    vector[ParameterInfo] ParameterTable() except +translate_exception


cdef extern from "leafwise/objective_names.h" namespace "leafwise" nogil:
    cdef enum class Task:
        pass

    string CanonicalObjective(string) except +translate_exception
    Task TaskOfObjective(string) except +translate_exception
    vector[string] MetricsToEvaluate(vector[string], string) except +translate_exception


def canonical_objective(str name):
    return CanonicalObjective(name.encode()).decode()


def task_of_objective(str name):
    tasks = ("regression", "binary", "cross_entropy", "multiclass", "ranking", "custom")
    return tasks[<int>TaskOfObjective(name.encode())]


def parameter_table():
    roles = ("training", "bins", "file", "run", "prediction", "hint", "refused")
    cdef vector[ParameterInfo] table = ParameterTable()
    cdef ParameterInfo row
    rows = []
    for row in table:
        rows.append((
            row.name.decode(), row.type.decode(), roles[<int>row.role], row.domain.decode(),
            tuple(row.aliases.decode().split()), row.section.decode(), row.help.decode(),
        ))
    return rows


cdef dict PARAMETER_TYPES = {row[0]: row[1] for row in parameter_table()}


cdef str parameter_to_text(name, value):
    if isinstance(value, (str, Number, np.generic)):
        return f"{value}"
    if isinstance(value, PathLike):
        return fsdecode(value)
    if name in SPLIT_RULE_SPELLINGS:
        return json.dumps(value, default=plain_value) if value else ""
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=str)
    elif hasattr(value, "tolist"):
        return parameter_to_text(name, value.tolist())
    if isinstance(value, (list, tuple, range)):
        return ",".join([
            f"[{parameter_to_text(name, item)}]" if np.iterable(item) and not isinstance(item, str)
            else f"{item}"
            for item in value
        ])
    if callable(value) and name in OBJECTIVE_SPELLINGS:
        return "custom"
    if not any([name == row[0] or name in row[4] for row in parameter_table()]):
        return ""  # Only the name gets a warning.
    raise TypeError(
        f"Parameter {name} takes a number, a string or a list, not {type(value).__name__}"
    )


def plain_value(value):
    if isinstance(value, (Mapping, np.generic)):
        return dict(value) if isinstance(value, Mapping) else value.item()
    raise TypeError(f"A split holds names and numbers, not {type(value).__name__}")


cdef list spellings_of(names):
    return [name for row in parameter_table() if row[0] in names for name in (row[0], *row[4])]


cdef list OBJECTIVE_SPELLINGS = spellings_of(["objective"])
cdef list SPLIT_RULE_SPELLINGS = spellings_of(["forcedsplits_filename", "preferred_splits"])


cdef object parameter_from_text(str kind, str text):
    if kind == "bool":
        return text == "1"
    if kind in ("int", "int64_t"):
        return int(text)
    if kind == "double":
        return float(text)
    if kind in ("Name", "Verbatim"):
        return text
    if not text:
        return []
    if kind == "IntegerLists":
        return [parameter_from_text("Integers", part) for part in text[1:-1].split("],[")]
    if kind == "OneOrMore":
        return parameter_from_text("Numbers" if "," in text else "double", text)
    read = {"Integers": int, "Numbers": float, "Names": str}[kind]
    return [read(item) for item in text.split(",")]


@cython.final
@cython.auto_pickle(False)
cdef class Config:
    cdef CppConfig config

    def __init__(self, params=None):
        cdef vector[pair[string, string]] settings
        for name, value in (params or {}).items():
            text = "" if value is None else parameter_to_text(name, value)
            settings.push_back(pair[string, string](f"{name}".encode(), text.encode()))
        self.config = CppConfig.Parse(settings)

    def __getattr__(self, str name):
        if name not in PARAMETER_TYPES:
            raise AttributeError(name)
        return parameter_from_text(PARAMETER_TYPES[name], self.text(name))

    def values(self):
        cdef dict values = DEFAULT_VALUES.copy()
        for name in [text.decode() for text in self.config.ChangedNames()] + DEFAULT_LISTS:
            values[name] = self.value_or_none(name)
        return {name: value for name, value in values.items() if value is not None}

    cdef object value_or_none(self, str name):
        text = self.text(name)
        return parameter_from_text(PARAMETER_TYPES[name], text) if text else None

    def text(self, str name):
        return self.config.ValueAsText(name.encode()).decode()

    def is_set(self, str name):
        return self.config.IsSet(name.encode())

    def set_preferences(self, splits):
        self.config.preferences.clear()
        for feature, threshold, weight in splits:
            self.config.preferences.push_back(PreferredSplit(feature, threshold, weight))

    def metrics_to_evaluate(self):
        cdef vector[string] names = MetricsToEvaluate(self.config.metric, self.config.objective)
        return [name.decode() for name in names]

    @property
    def warnings(self):
        return [message.decode() for message in self.config.warnings]

    # The core's running commentary is only for those who ask for it.
    cdef Context context(self):
        asked = self.config.IsSet(b"verbosity")
        return make_context(self.config.num_threads, self.config.verbosity if asked else 0)


cdef Config default_config = Config.__new__(Config)
cdef dict DEFAULT_VALUES = {name: default_config.value_or_none(name) for name in PARAMETER_TYPES}
# A caller may change a list, so each gets its own.
cdef list DEFAULT_LISTS = [name for name, value in DEFAULT_VALUES.items() if type(value) is list]
