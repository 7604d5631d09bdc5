from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libcpp.string_view cimport string_view


cdef extern from "leafwise/model_text.h" namespace "leafwise" nogil:
    cdef cppclass ParsedTrees:
        vector[shared_ptr[const CppTree]] trees
        vector[int64_t] sizes

    vector[string] TreesToText(const Context&, const CppModel&) except +translate_exception
    ParsedTrees TreesFromText(const Context&, string_view) except +translate_exception


def trees_to_text(Model model not None):
    cdef Context context = make_context(0)
    cdef vector[string] blocks
    with nogil:
        blocks = TreesToText(context, model.model)
    return [blocks[index].decode("ascii") for index in range(blocks.size())]


def trees_from_text(str text not None):
    cdef Py_ssize_t size
    cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size)
    cdef Context context = make_context(0)
    cdef ParsedTrees parsed
    with nogil:
        parsed = TreesFromText(context, string_view(data, size))
    cdef UncheckedTrees result = UncheckedTrees()
    result.trees = move(parsed.trees)
    return result, parsed.sizes


def parameter_value(str name, str text):
    return parameter_from_text(PARAMETER_TYPES[name], text)
