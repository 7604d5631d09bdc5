from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy
from libcpp.map cimport map as cpp_map


cdef extern from "leafwise/buffer.h" namespace "leafwise" nogil:
    cdef cppclass Buffer[T]:
        T* data()
        size_t size()
        void resize(size_t) except +translate_exception


cdef extern from "leafwise/metadata.h" namespace "leafwise" nogil:
    cdef struct PlacedRun "leafwise::Placement::Run":
        int64_t first
        int64_t global_first

    cdef cppclass Placement:
        vector[PlacedRun] runs

    cdef cppclass CppMetadata "leafwise::Metadata":
        Buffer[double] labels
        Buffer[double] weights
        Buffer[double] init_scores
        vector[int64_t] query_boundaries
        vector[int32_t] positions
        Placement row_places
        Placement query_places
        void Validate(int64_t) except +translate_exception


cdef extern from "leafwise/dataset.h" namespace "leafwise" nogil:
    cdef cppclass BinMapper:
        cpp_bool is_categorical
        vector[double] upper_bounds
        vector[int64_t] categories
        int64_t largest_usable_leaf_limit
        int num_bins() const

    cdef cppclass BinColumn:
        Buffer[uint8_t] bytes

    cdef cppclass Mappers "leafwise::Dataset::Mappers":
        pass

    cdef cppclass CppDataset "leafwise::Dataset":
        int64_t num_rows() const
        int num_features() const
        const Mappers& mappers() const
        const BinMapper& mapper(int) const
        const BinColumn& column(int) const
        cpp_bool has_raw_values() const

ctypedef shared_ptr[const CppDataset] DatasetPointer


cdef extern from "leafwise/binning.h" namespace "leafwise" nogil:
    cdef cppclass RowSample:
        vector[uint32_t] rows
        int64_t population

    cdef cppclass FeatureRules:
        vector[int] categorical
        cpp_map[int, vector[double]] forced_bounds
        cpp_map[int, vector[double]] exact_bounds

    cdef cppclass TransposedTable:
        TransposedTable(const Context&, const SparseTable&) except +translate_exception
        SparseTable view()

    cdef cppclass CppDatasetBuilder "leafwise::DatasetBuilder":
        CppDatasetBuilder(Mappers, int64_t, cpp_bool) except +translate_exception
        void Append(const Context&, const CppTable&) except +translate_exception
        DatasetPointer Finish() except +translate_exception

    RowSample ChooseSample(const CppConfig&, int64_t, span[double]) except +translate_exception
    Mappers FindBinMappers(const Context&, const CppConfig&, const CppTable&, const RowSample&,
                           const FeatureRules&) except +translate_exception
    uint64_t Fingerprint(const Context&, const CppTable&, int64_t) except +translate_exception


cdef extern from "leafwise/dataset_operations.h" namespace "leafwise" nogil:
    cdef cppclass FlatDataset:
        Buffer[int64_t] integers
        Buffer[double] reals
        Buffer[uint32_t] rows
        Buffer[uint16_t] shorts
        Buffer[uint8_t] bytes

    cdef cppclass FlatDatasetView:
        span[int64_t] integers
        span[double] reals
        span[uint32_t] rows
        span[uint16_t] shorts
        span[uint8_t] bytes

    cdef cppclass ByteStream:
        pass

    void CheckShape(int64_t, int64_t) except +translate_exception
    DatasetPointer Subset(const Context&, const CppDataset&,
                          span[int64_t]) except +translate_exception
    DatasetPointer JoinFeatures(const CppDataset&, const CppDataset&) except +translate_exception
    cpp_bool HaveSameBins(const CppDataset&, const CppDataset&)
    cpp_bool HaveSameRows(const CppDataset&, const CppDataset&)
    FlatDataset Flatten(const CppDataset&, cpp_bool) except +translate_exception
    uint64_t Checksum(span[uint8_t], uint64_t)
    DatasetPointer Unflatten(FlatDatasetView) except +translate_exception
    DatasetPointer Unflatten(FlatDatasetView, ByteStream) except +translate_exception
    FlatDataset FlattenMappers(const Mappers&) except +translate_exception
    Mappers UnflattenMappers(FlatDatasetView) except +translate_exception


cdef extern from *:
    """
    // Needs the GIL. What the file raises stays pending while the core unwinds.
    static leafwise::ByteStream stream_of(PyObject* file, int64_t size) {
      const auto read_next = [file](std::span<uint8_t> into) {
        char* const start = reinterpret_cast<char*>(into.data());
        PyObject* count = PyObject_CallMethod(
            file, "readinto", "N", PyMemoryView_FromMemory(start, std::ssize(into), PyBUF_WRITE));
        if (!count) throw leafwise::Interrupted();
        const bool is_whole = PyLong_AsSsize_t(count) == std::ssize(into);
        Py_DECREF(count);
        if (!is_whole) leafwise::Refuse("it is truncated");
      };
      return {size, read_next};
    }
    """
    ByteStream stream_of(object file, int64_t size)


def check_shape(int64_t num_rows, int64_t num_columns):
    CheckShape(num_rows, num_columns)


@cython.final
@cython.auto_pickle(False)
cdef class TransposedOwner:
    cdef unique_ptr[TransposedTable] table


def by_column(Config config not None, Table table not None):
    cdef SparseTable* sparse = if_sparse(&table.table)
    if sparse == NULL or not sparse.by_row:
        return table
    cdef TransposedOwner owner = TransposedOwner()
    cdef Context context = config.context()
    with nogil:
        owner.table.reset(new TransposedTable(context, sparse[0]))
    cdef Table made = Table.__new__(Table)
    sparse = &made.table.become_sparse()
    sparse[0] = owner.table.get().view()
    made.owners = owner
    return made


cdef object array_copy_of(const void* values, size_t size, dtype):
    array = np.empty(size, dtype)
    if size:
        memcpy(<void*>address_of(array, dtype), values, array.nbytes)
    return array


cdef tuple arrays_of(FlatDataset& flat):
    return (
        array_copy_of(flat.integers.data(), flat.integers.size(), np.int64),
        array_copy_of(flat.reals.data(), flat.reals.size(), np.float64),
        array_copy_of(flat.rows.data(), flat.rows.size(), np.uint32),
        array_copy_of(flat.shorts.data(), flat.shorts.size(), np.uint16),
        array_copy_of(flat.bytes.data(), flat.bytes.size(), np.uint8),
    )


# A pickle's arrays may lie anywhere in a message.
cdef list aligned(arrays):
    return [np.require(array, requirements=["A"]) for array in arrays]


cdef FlatDatasetView view_of_arrays(arrays) except *:
    integers, reals, rows, shorts, bins = arrays
    cdef FlatDatasetView flat
    flat.integers = span[int64_t](<int64_t*>address_of(integers, np.int64), <size_t>len(integers))
    flat.reals = span[double](<double*>address_of(reals, np.float64), <size_t>len(reals))
    flat.rows = span[uint32_t](<uint32_t*>address_of(rows, np.uint32), <size_t>len(rows))
    flat.shorts = span[uint16_t](<uint16_t*>address_of(shorts, np.uint16), <size_t>len(shorts))
    flat.bytes = span[uint8_t](<uint8_t*>address_of(bins, np.uint8), <size_t>len(bins))
    return flat


cdef int read_field(array, Buffer[double]* field) except -1:
    if array is None:
        return 0
    cdef ArrayLayout layout = layout_of(array, 1)
    field.resize(layout.num_rows)
    layout.first.Read(0, span[double](field.data(), field.size()))
    return 0


@cython.final
@cython.auto_pickle(False)
cdef class Metadata:
    cdef shared_ptr[const CppMetadata] metadata

    def __cinit__(self, int64_t num_rows, label, weight=None, init_score=None, group=None,
                  position=None, places=None):
        cdef shared_ptr[CppMetadata] made = make_shared[CppMetadata]()
        cdef CppMetadata* fields = made.get()
        cdef const int32_t* positions
        read_field(label, &fields.labels)
        read_field(weight, &fields.weights)
        read_field(init_score, &fields.init_scores)
        if group is not None:
            fields.query_boundaries = group.tolist()
        if position is not None:
            positions = <const int32_t*>address_of(position, np.int32)
            fields.positions.assign(positions, positions + <size_t>len(position))
        if places is not None:
            for first, global_first in places[0]:
                fields.row_places.runs.push_back(PlacedRun(first, global_first))
            for first, global_first in places[1]:
                fields.query_places.runs.push_back(PlacedRun(first, global_first))
        fields.Validate(num_rows)
        self.metadata = <shared_ptr[const CppMetadata]>made


@cython.final
cdef class BinnedData:
    cdef DatasetPointer dataset

    def __cinit__(self, arrays=None):
        if arrays is None:
            return
        arrays = aligned(arrays)
        cdef FlatDatasetView flat = view_of_arrays(arrays)
        with nogil:
            self.dataset = Unflatten(flat)

    @staticmethod
    def read(arrays, file, int64_t num_bytes):
        cdef BinnedData data = BinnedData()
        data.dataset = Unflatten(view_of_arrays(arrays), stream_of(file, num_bytes))
        return data

    def to_arrays(self, cpp_bool with_bytes=True):
        cdef FlatDataset flat
        with nogil:
            flat = Flatten(self.dataset.get()[0], with_bytes)
        return arrays_of(flat)

    def byte_columns(self):
        cdef BinColumn* column
        views = []
        for index in range(self.num_features):
            column = <BinColumn*>&self.dataset.get().column(index)
            if column.bytes.size():
                views.append(
                    PyMemoryView_FromMemory(<char*>column.bytes.data(), column.bytes.size(), PyBUF_READ)
                )
        return views

    def __reduce__(self):
        return BinnedData, (self.to_arrays(),)

    def __deepcopy__(self, memo):
        return self

    @property
    def num_rows(self):
        return self.dataset.get().num_rows()

    @property
    def num_features(self):
        return self.dataset.get().num_features()

    @property
    def has_raw_values(self):
        return self.dataset.get().has_raw_values()

    @property
    def bins(self):
        cdef Bins made = Bins()
        made.mappers = self.dataset.get().mappers()
        made.keeps_raw_values = self.dataset.get().has_raw_values()
        return made

    def feature(self, int index):
        if not 0 <= index < self.num_features:
            raise LightGBMError(
                f"There is no feature index {index}: they run from 0 to {self.num_features - 1}"
            )
        cdef const BinMapper* mapper = &self.dataset.get().mapper(index)
        cuts = list(mapper.categories) if mapper.is_categorical else list(mapper.upper_bounds)
        return mapper.num_bins(), mapper.largest_usable_leaf_limit, cuts

    def categorical_features(self):
        cdef const CppDataset* data = self.dataset.get()
        cdef int index
        return [index for index in range(data.num_features()) if data.mapper(index).is_categorical]

    def has_bins_of(self, BinnedData other not None):
        return HaveSameBins(self.dataset.get()[0], other.dataset.get()[0])

    def has_rows_of(self, BinnedData other not None):
        return HaveSameRows(self.dataset.get()[0], other.dataset.get()[0])

    def subset(self, Config config not None, rows):
        cdef span[int64_t] view
        view = span[int64_t](<int64_t*>address_of(rows, np.int64), <size_t>len(rows))
        cdef Context context = config.context()
        cdef BinnedData made = BinnedData()
        with nogil:
            made.dataset = Subset(context, self.dataset.get()[0], view)
        return made

    def joined(self, BinnedData other not None):
        cdef BinnedData made = BinnedData()
        with nogil:
            made.dataset = JoinFeatures(self.dataset.get()[0], other.dataset.get()[0])
        return made


def choose_sample(Config config not None, int64_t num_rows, Metadata metadata=None):
    cdef span[double] weights
    cdef CppMetadata* fields
    cdef RowSample sample
    if metadata is not None:
        fields = <CppMetadata*>metadata.metadata.get()
        weights = span[double](fields.weights.data(), fields.weights.size())
    with nogil:
        sample = ChooseSample(config.config, num_rows, weights)
    return array_copy_of(sample.rows.data(), sample.rows.size(), np.uint32), sample.population


def checksum(pieces):
    cdef const uint8_t[::1] piece
    cdef uint64_t total = 0, offset = 0
    cdef size_t size
    for piece in pieces:
        size = len(piece)
        if size:
            total += Checksum(span[uint8_t](<uint8_t*>&piece[0], size), offset)
        offset += size
    return total


def fingerprint(Config config not None, Table table not None, int64_t first_row):
    cdef Context context = config.context()
    cdef uint64_t result
    with nogil:
        result = Fingerprint(context, table.table, first_row)
    return result


@cython.final
cdef class Bins:
    cdef Mappers mappers
    cdef cpp_bool keeps_raw_values

    def __cinit__(self, arrays=None, keeps_raw_values=False):
        self.keeps_raw_values = keeps_raw_values
        if arrays is not None:
            arrays = aligned(arrays)
            self.mappers = UnflattenMappers(view_of_arrays(arrays))

    def __reduce__(self):
        cdef FlatDataset flat = FlattenMappers(self.mappers)
        return Bins, (arrays_of(flat), self.keeps_raw_values)

    @staticmethod
    def find(Config config not None, Table table not None, rows, int64_t population, categorical,
             forced_bounds, exact_bounds):
        cdef const uint32_t* first = <const uint32_t*>address_of(rows, np.uint32)
        cdef RowSample sample
        sample.rows.assign(first, first + <size_t>len(rows))
        sample.population = population
        cdef FeatureRules rules
        rules.categorical = categorical
        rules.forced_bounds = forced_bounds
        rules.exact_bounds = exact_bounds
        cdef Context context = config.context()
        cdef Bins made = Bins(None, config.linear_tree)
        with nogil:
            made.mappers = FindBinMappers(context, config.config, table.table, sample, rules)
        return made

    def apply(self, Config config not None, int64_t num_rows, batches):
        cdef unique_ptr[CppDatasetBuilder] builder
        builder.reset(new CppDatasetBuilder(self.mappers, num_rows, self.keeps_raw_values))
        cdef Context context = config.context()
        cdef BinnedData made = BinnedData()
        cdef Table batch
        for batch in batches:
            with nogil:
                builder.get().Append(context, batch.table)
            batch = None  # Freed before the next one is read.
        with nogil:
            made.dataset = builder.get().Finish()
        return made
