"""The operators that a user's graph may call: those that compute on tensors, and touch nothing else."""

import torch

_NAMED = (
    # Layers
    """
    linear bilinear conv1d conv2d conv3d convolution _convolution conv_transpose1d conv_transpose2d conv_transpose3d
    embedding batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training
    _native_batch_norm_legit_functional _batch_norm_no_update layer_norm native_layer_norm group_norm
    native_group_norm instance_norm rms_norm _weight_norm _weight_norm_interface norm_except_dim dropout
    feature_dropout alpha_dropout feature_alpha_dropout native_dropout lstm gru rnn_tanh rnn_relu lstm_cell gru_cell
    rnn_tanh_cell rnn_relu_cell scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu
    _native_multi_head_attention _transformer_encoder_layer_fwd
    """
    # Pooling and resampling
    """
    avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d adaptive_avg_pool1d adaptive_avg_pool2d
    adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d reflection_pad1d
    reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d _adaptive_avg_pool2d max_pool1d_with_indices max_pool2d_with_indices
    max_pool3d_with_indices upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d pad
    constant_pad_nd im2col col2im unfold pixel_shuffle pixel_unshuffle channel_shuffle
    """
    # Activations
    """
    relu relu6 leaky_relu prelu rrelu elu selu celu gelu silu mish glu sigmoid log_sigmoid hardsigmoid hardswish
    hardtanh hardshrink softshrink softplus threshold softmax _softmax _safe_softmax log_softmax _log_softmax
    """
    # Arithmetic
    """
    add sub rsub mul multiply div divide true_divide floor_divide remainder fmod neg negative abs absolute sign
    square sqrt rsqrt reciprocal pow exp log log10 log1p log2 arctan arctanh arcsinh clamp clip clamp_min clamp_max
    maximum minimum where masked_fill nan_to_num eq ne lt le gt ge isfinite isclose __and__ __or__ __xor__ __iand__
    __ior__ special_erf special_expit special_logit real imag conj _conj resolve_conj angle complex polar
    view_as_real view_as_complex
    """
    # Reductions
    """
    sum nansum mean nanmean prod var std var_mean std_mean max min amax amin aminmax argmax argmin any all median
    nanmedian quantile kthvalue topk sort argsort logsumexp cumsum cumprod cummax cummin logcumsumexp diff norm
    renorm count_nonzero cov corrcoef cdist _cdist_forward pairwise_distance cosine_similarity bucketize
    searchsorted trapezoid
    """
    # Linear algebra
    """
    matmul mm bmm mv dot inner outer addmm addmv baddbmm einsum tensordot kron trace inverse det logdet svd cholesky
    linalg_norm linalg_vector_norm linalg_matrix_norm linalg_eigh linalg_eigvalsh linalg_svd linalg_svdvals
    linalg_qr linalg_inv linalg_inv_ex linalg_pinv linalg_solve linalg_solve_triangular linalg_cholesky
    linalg_cholesky_ex linalg_det linalg_slogdet linalg_matrix_exp linalg_matrix_power linalg_householder_product
    linalg_cross linalg_diagonal linalg_matmul linalg_multi_dot _linalg_eigh _linalg_svd matrix_exp
    """
    # Spectra
    """
    fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_fftn fft_ifftn fft_rfftn
    fft_irfftn fft_fftfreq fft_rfftfreq fft_fftshift fft_ifftshift _fft_r2c _fft_c2r _fft_c2c stft istft hann_window
    hamming_window blackman_window bartlett_window kaiser_window
    """
    # Shapes and indexing
    """
    view view_as _unsafe_view reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute transpose t
    numpy_T mT swapaxes swapdims movedim moveaxis expand expand_as broadcast_to broadcast_tensors repeat
    repeat_interleave tile cat concat concatenate stack hstack vstack split split_with_sizes tensor_split chunk
    unsafe_split unsafe_chunk unbind slice select narrow index index_select index_put index_add index_copy
    index_fill gather take_along_dim scatter scatter_add scatter_reduce slice_scatter select_scatter masked_select
    nonzero one_hot flip roll diag diagonal diag_embed tril triu tril_indices triu_indices meshgrid as_strided
    sym_size sym_numel sym_stride item _local_scalar_dense
    """
    # Copies and new tensors
    """
    to _to_copy type_as contiguous clone copy detach alias lift_fresh_copy fill zero zeros ones full empty
    zeros_like ones_like full_like empty_like new_zeros new_ones new_full new_empty eye arange linspace logspace
    scalar_tensor
    """
)
_ALLOWED = frozenset(_NAMED.split())


def is_allowed(name: str, operator: torch._ops.OpOverload) -> bool:
    """With its in-place form. torch itself lists the operators that work value by value."""
    return name in _ALLOWED or name.removesuffix("_") in _ALLOWED or torch.Tag.pointwise in operator.tags
