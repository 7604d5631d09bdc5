from cpython.buffer cimport PyBUF_WRITABLE
from libc.string cimport memcpy


cdef extern from "leafwise/model.h" namespace "leafwise" nogil:
    cdef cppclass CppTree "leafwise::Tree":
        pass

    cdef cppclass Link:
        pass

    cdef cppclass FeatureInfo:
        cpp_bool used
        double min_value
        double max_value
        vector[int64_t] categories

    cdef cppclass CppModel "leafwise::Model":
        vector[FeatureInfo] features
        int num_class
        string objective
        Link link
        cpp_bool average_output
        vector[shared_ptr[const CppTree]] trees
        vector[double] initial_scores
        vector[double] dart_weights
        vector[double] objective_state

        CppModel& operator=(const CppModel&) except +translate_exception
        int num_features() const
        int num_iterations() const
        CppModel Select(const vector[int]&) except +translate_exception
        CppModel Slice(int, int) except +translate_exception
        vector[double] FeatureImportance(cpp_bool) except +translate_exception
        double LeafValue(int, int) except +translate_exception
        CppModel WithLeafValue(int, int, double) except +translate_exception
        void Validate(const Context&) except +translate_exception


cdef extern from "leafwise/objective_names.h" namespace "leafwise" nogil:
    Link LinkOfObjective(string) except +translate_exception


cdef extern from "leafwise/model_arrays.h" namespace "leafwise" nogil:
    cdef cppclass Ragged:
        vector[double] values
        vector[int64_t] offsets

    cdef cppclass RaggedView:
        span[const double] values
        span[const int64_t] offsets

    vector[string] TreeArrayNames() except +translate_exception
    Ragged GatherTreeArray(const CppModel&, string) except +translate_exception
    vector[shared_ptr[const CppTree]] TreesFromArrays(
        const Context&, const vector[RaggedView]&) except +translate_exception
    void KeepLightGbmZeroRule(vector[shared_ptr[const CppTree]]&) except +translate_exception


cdef extern from "leafwise/packed_trees.h" namespace "leafwise" nogil:
    ctypedef pair[pair[string, int], pair[string, int]] PackedArray

    vector[PackedArray] PackTrees(const CppModel&) except +translate_exception
    vector[shared_ptr[const CppTree]] UnpackTrees(
        const Context&, const vector[PackedArray]&) except +translate_exception


cdef extern from *:
    """
    // Cython cannot spell the constructor of a span of constants.
    template <typename T>
    static std::span<const T> read_only_span(const T* data, size_t size) { return {data, size}; }
    """
    span[const T] read_only_span[T](const T*, size_t) noexcept nogil


cdef object empty_array = np.empty


# Where a new array keeps its values. A typed memoryview costs as much as predicting a row.
cdef void* storage_of(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* storage = view.buf
    PyBuffer_Release(&view)
    return storage


cdef object array_copy(const void* data, size_t size, dtype):
    array = empty_array(size, dtype)
    if size:
        memcpy(storage_of(array), data, array.nbytes)
    return array


cdef tuple ragged_to_arrays(const Ragged& lists):
    return (
        array_copy(lists.values.data(), lists.values.size(), np.float64),
        array_copy(lists.offsets.data(), lists.offsets.size(), np.int64),
    )


# The caller keeps the arrays alive.
cdef RaggedView ragged_view(const double[::1] values, const int64_t[::1] offsets) except *:
    cdef RaggedView view
    if values.shape[0]:
        view.values = read_only_span[double](&values[0], values.shape[0])
    view.offsets = read_only_span[int64_t](&offsets[0], offsets.shape[0])
    return view


@cython.final
@cython.auto_pickle(False)
cdef class UncheckedTrees:
    cdef vector[shared_ptr[const CppTree]] trees

    def keep_lightgbm_zero_rule(self):
        KeepLightGbmZeroRule(self.trees)


def trees_from_arrays(arrays):
    cdef vector[RaggedView] views
    kept = [arrays[name] for name in Model.tree_array_names()]
    for values, offsets in kept:
        views.push_back(ragged_view(values, offsets))
    cdef UncheckedTrees result = UncheckedTrees()
    cdef Context context = make_context(0)
    with nogil:
        result.trees = TreesFromArrays(context, views)
    return result


def unpack_trees(vector[PackedArray] arrays):
    cdef UncheckedTrees result = UncheckedTrees()
    cdef Context context = make_context(0)
    with nogil:
        result.trees = UnpackTrees(context, arrays)
    return result


@cython.final
@cython.auto_pickle(False)
cdef class Model:
    cdef CppModel model

    @property
    def num_class(self):
        return self.model.num_class

    @property
    def num_features(self):
        return self.model.num_features()

    @property
    def num_trees(self):
        return self.model.trees.size()

    @property
    def num_iterations(self):
        return self.model.num_iterations()

    @property
    def objective(self):
        return self.model.objective.decode()

    @property
    def average_output(self):
        return self.model.average_output

    @property
    def initial_scores(self):
        return self.model.initial_scores

    @property
    def dart_weights(self):
        return self.model.dart_weights

    @property
    def objective_state(self):
        return self.model.objective_state

    @property
    def features(self):
        cdef FeatureInfo info
        features = []
        for info in self.model.features:
            features.append((info.used, info.min_value, info.max_value, info.categories))
        return features

    def slice(self, int start_iteration=0, int num_iteration=0):
        return wrap_model(self.model.Slice(start_iteration, num_iteration))

    def select(self, vector[int] iterations):
        return wrap_model(self.model.Select(iterations))

    def feature_importance(self, cpp_bool by_gain):
        cdef vector[double] totals = self.model.FeatureImportance(by_gain)
        return array_copy(totals.data(), totals.size(), np.float64)

    def leaf_value(self, int tree, int leaf):
        return self.model.LeafValue(tree, leaf)

    def with_leaf_value(self, int tree, int leaf, double value):
        return wrap_model(self.model.WithLeafValue(tree, leaf, value))

    def tree_array(self, str name):
        return ragged_to_arrays(GatherTreeArray(self.model, name.encode()))

    def packed_trees(self):
        return PackTrees(self.model)

    @staticmethod
    def tree_array_names():
        return [name.decode() for name in TreeArrayNames()]

    @staticmethod
    def from_trees(UncheckedTrees trees not None, features, int num_class, str objective,
                   cpp_bool average_output, initial_scores=(), dart_weights=(), objective_state=()):
        cdef Model result = Model()
        cdef CppModel* model = &result.model
        cdef FeatureInfo info
        for info.used, info.min_value, info.max_value, info.categories in features:
            model.features.push_back(info)
        model.num_class = num_class
        model.objective = objective.encode()
        model.link = LinkOfObjective(model.objective)
        model.average_output = average_output
        model.initial_scores = initial_scores
        model.dart_weights = dart_weights
        model.objective_state = objective_state
        model.trees = trees.trees
        cdef Context context = make_context(0)
        with nogil:
            model.Validate(context)
        return result

    def __reduce__(self):
        from leafwise.formats import compact

        return compact.unpack, (compact.pack(self),)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self


cdef Model wrap_model(const CppModel& model):
    cdef Model result = Model.__new__(Model)
    result.model = model
    return result
