from . import datasets as datasets
from . import frontends as frontends
from . import listening as listening
from . import metrics as metrics
from . import plotting as plotting
from ._estimators.choosing import choose_front_end as choose_front_end
from ._estimators.conversation import ConversationSeparator as ConversationSeparator
from ._estimators.discriminative import DiscriminativeNMFSeparator as DiscriminativeNMFSeparator
from ._estimators.extractor import SourceExtractor as SourceExtractor
from ._estimators.refined import RefinedSeparator as RefinedSeparator
from ._estimators.sparse_nmf import SparseNMF as SparseNMF
from ._estimators.supervised import SupervisedNMFSeparator as SupervisedNMFSeparator
from ._io.denoiser import load_denoiser as load_denoiser
from ._io.files import separate_file as separate_file
from ._io.model_files import load_model as load_model
from ._io.model_files import save_model as save_model
from ._io.streaming import StreamingSeparator as StreamingSeparator
from ._utils.cache import config_context as config_context
from ._utils.cache import set_config as set_config
from .frontends import Features as Features
from .frontends import FramePooling as FramePooling
from .frontends import ScatteringTransformer as ScatteringTransformer
from .frontends import STFTTransformer as STFTTransformer

__version__: str
