from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New


cdef extern from "leafwise/device.h" namespace "leafwise" nogil:
    cdef cppclass DeviceMatrix:
        const void* data
        ValueType type
        int64_t num_rows, num_columns, row_stride, column_stride

    cdef cppclass DeviceRows "decltype(leafwise::DeviceInput::rows)":
        void become_matrix "emplace<0>"(DeviceMatrix)
        void become_table "emplace<1>"(DenseTable*)

    cdef cppclass DeviceInput:
        int device_id
        DeviceRows rows

    cdef cppclass CppDevicePredictor "leafwise::DevicePredictor":
        CppDevicePredictor(const CppModel&, int) except +translate_exception
        int device_id()
        shared_ptr[void] Scores(const Context&, const DeviceInput&, const ScoreOptions&,
                                double*) except +translate_exception
        shared_ptr[void] LeafIndices(const Context&, const DeviceInput&,
                                     int32_t*) except +translate_exception

    int CheckDevice(int) except +translate_exception
    void CopyRowsToHost(const Context&, int, const DeviceMatrix&, span[uint32_t],
                        void*) except +translate_exception
    cpp_bool SuitsDeviceBinning(const Mappers&, const DeviceInput&)
    DatasetPointer BinOnDevice(const Context&, Mappers,
                               const DeviceInput&) except +translate_exception


cdef extern from *:
    """
    // DLPack's DLManagedTensor, which its standard fixes.
    struct PackedTensor {
      void* data;
      int32_t device_type, device_id, ndim;
      uint8_t code, bits;
      uint16_t lanes;
      int64_t *shape, *strides;
      uint64_t byte_offset;
      void* owner;
      void (*deleter)(PackedTensor*);
    };

    struct ExportedTensor : PackedTensor {
      std::shared_ptr<void> memory;
      int64_t lengths[2], steps[2];
      ExportedTensor() : PackedTensor() {
        deleter = [](PackedTensor* self) { delete static_cast<ExportedTensor*>(self); };
      }
    };

    // Whoever takes the tensor renames the capsule.
    static void free_unless_taken(PyObject* capsule) {
      if (!PyCapsule_IsValid(capsule, "dltensor")) return;
      auto* tensor = static_cast<PackedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
      tensor->deleter(tensor);
    }
    """
    void free_unless_taken(object capsule) noexcept

    cdef cppclass PackedTensor:
        void* data
        int32_t device_type, device_id, ndim
        uint8_t code, bits
        uint16_t lanes
        int64_t* shape
        int64_t* strides
        uint64_t byte_offset

    cdef cppclass ExportedTensor(PackedTensor):
        ExportedTensor() except +translate_exception
        shared_ptr[void] memory
        int64_t lengths[2]
        int64_t steps[2]


cdef int DLPACK_CUDA = 2
cdef int LEGACY_STREAM = 1
# NumPy's kinds, by DLPack's codes.
cdef dict DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}


def check_device(int device_id):
    return CheckDevice(device_id)


@cython.final
@cython.auto_pickle(False)
cdef class DeviceArray:
    cdef object capsule  # Never marked as used, so it gives the memory back itself.
    cdef DeviceMatrix matrix
    cdef readonly int device_id
    cdef readonly tuple shape
    cdef object dtype

    def __cinit__(self, array):
        # The owner makes the stream that the core uses wait for whatever is writing the array.
        self.capsule = array.__dlpack__(stream=LEGACY_STREAM)
        cdef PackedTensor* tensor = <PackedTensor*>PyCapsule_GetPointer(self.capsule, "dltensor")
        self.shape = tuple([tensor.shape[axis] for axis in range(tensor.ndim)])
        if not 1 <= tensor.ndim <= 2:
            raise LightGBMError(f"An array on a GPU must have 1 or 2 dimensions, not {self.shape}")
        kind = DLPACK_KINDS.get(tensor.code)
        if kind is None or tensor.lanes != 1 or tensor.bits < (32 if kind == "f" else 8):
            raise LightGBMError(
                "An array on a GPU must hold float32, float64, integers or booleans, not "
                f"{getattr(array, 'dtype', 'this type')}. Convert it to float32"
            )
        self.dtype = np.dtype(f"{kind}{tensor.bits // 8}")
        self.device_id = tensor.device_id
        self.matrix.type = layout_of(np.empty(1, self.dtype), 1).first.type
        self.matrix.data = <char*>tensor.data + tensor.byte_offset
        if <size_t>self.matrix.data % (tensor.bits // 8):
            raise LightGBMError("An array on a GPU must be aligned. Copy it first")
        self.matrix.num_rows = tensor.shape[0]
        self.matrix.num_columns = tensor.shape[1] if tensor.ndim == 2 else 1
        self.matrix.row_stride = tensor.strides[0] if tensor.strides else self.matrix.num_columns
        self.matrix.column_stride = tensor.strides[tensor.ndim - 1] if tensor.strides else 1

    @property
    def num_rows(self):
        return self.matrix.num_rows

    def to_host(self, rows=None, int num_threads=1):
        cdef span[uint32_t] listed
        if rows is not None:
            listed = span[uint32_t](<uint32_t*>address_of(rows, np.uint32), <size_t>len(rows))
        result = empty_array((self.num_rows if rows is None else len(rows), *self.shape[1:]), self.dtype)
        cdef void* out = cnp.PyArray_DATA(result)
        cdef Context context = make_context(num_threads)
        if result.size:
            with nogil:
                CopyRowsToHost(context, self.device_id, self.matrix, listed, out)
        return result


@cython.final
@cython.auto_pickle(False)
cdef class DeviceResult:
    cdef shared_ptr[void] memory
    cdef int device_id
    cdef tuple shape
    cdef cpp_bool is_float

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device_id

    # The values are complete, so no stream has to wait.
    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("A prediction is handed over where it is, and not copied")
        cdef ExportedTensor* tensor = new ExportedTensor()
        tensor.memory = self.memory
        tensor.data = self.memory.get()
        tensor.device_type, tensor.device_id = DLPACK_CUDA, self.device_id
        tensor.code, tensor.bits = (2, 64) if self.is_float else (0, 32)
        tensor.lanes, tensor.ndim = 1, len(self.shape)
        tensor.lengths[0], tensor.lengths[1] = self.shape[0], self.shape[-1]
        tensor.steps[0], tensor.steps[1] = tensor.lengths[1] if tensor.ndim == 2 else 1, 1
        tensor.shape, tensor.strides = tensor.lengths, tensor.steps
        return PyCapsule_New(<PackedTensor*>tensor, "dltensor", free_unless_taken)


cdef DeviceInput device_input(rows, int device_id) except *:
    cdef DeviceInput made
    made.device_id = device_id
    if type(rows) is DeviceArray:
        made.device_id = (<DeviceArray>rows).device_id
        made.rows.become_matrix((<DeviceArray>rows).matrix)
    elif (<Table?>rows).is_sparse:
        raise LightGBMError("A GPU cannot predict for a sparse matrix. Use device=cpu")
    else:
        made.rows.become_table(if_dense(&(<Table>rows).table))
    return made


def bin_on_device(Bins bins not None, Config config not None, rows):
    cdef DeviceInput given = device_input(rows, config.gpu_device_id)
    if bins.keeps_raw_values or not SuitsDeviceBinning(bins.mappers, given):
        return None
    cdef Context context = config.context()
    cdef BinnedData made = BinnedData()
    with nogil:
        made.dataset = BinOnDevice(context, bins.mappers, given)
    return made


@cython.final
@cython.auto_pickle(False)
cdef class DevicePredictor:
    cdef unique_ptr[CppDevicePredictor] predictor
    cdef Predictor on_host
    cdef readonly int device_id

    def __cinit__(self, Predictor on_host not None, int device_id):
        self.on_host = on_host
        self.predictor.reset(new CppDevicePredictor(on_host.predictor.get().model(), device_id))
        self.device_id = self.predictor.get().device_id()

    cdef DeviceInput input_of(self, rows) except *:
        cdef DeviceInput given = device_input(rows, self.device_id)
        if given.device_id != self.device_id:
            raise LightGBMError(f"The data is on GPU {given.device_id}, not on {self.device_id}")
        return given

    cdef DeviceResult result_of(self, shared_ptr[void] memory, tuple shape, cpp_bool is_float):
        cdef DeviceResult result = DeviceResult()
        result.memory, result.device_id = memory, self.device_id
        result.shape, result.is_float = shape, is_float
        return result

    def scores(self, rows, int num_threads=0, str kind="prediction", offsets=None,
               int early_stop_period=0, double early_stop_margin=0):
        cdef ScoreOptions options
        options.kind = <ScoreKind><int>SCORE_KINDS[kind]
        options.early_stop_period = early_stop_period
        cdef const double[::1] flat_offsets
        if offsets is not None and np.size(offsets):
            flat_offsets = np.ascontiguousarray(offsets, np.float64).ravel()
            options.offsets = read_only_span[double](&flat_offsets[0], flat_offsets.shape[0])
        cdef DeviceInput given = self.input_of(rows)
        cdef cnp.ndarray result = self.on_host.empty_scores(rows.num_rows * (type(rows) is Table))
        cdef double* out = <double*>cnp.PyArray_DATA(result)
        cdef Context context = make_context(num_threads)
        cdef shared_ptr[void] memory
        with nogil:
            memory = self.predictor.get().Scores(context, given, options, out)
        if not memory:
            return result
        return self.result_of(memory, (rows.num_rows, *np.shape(result)[1:]), True)

    def leaf_indices(self, rows, int num_threads=0):
        cdef DeviceInput given = self.input_of(rows)
        shape = (rows.num_rows, self.on_host.num_trees)
        result = empty_array(shape if type(rows) is Table else 0, np.int32)
        cdef int32_t* out = <int32_t*>cnp.PyArray_DATA(result)
        cdef Context context = make_context(num_threads)
        cdef shared_ptr[void] memory
        with nogil:
            memory = self.predictor.get().LeafIndices(context, given, out)
        return self.result_of(memory, shape, False) if memory else result
