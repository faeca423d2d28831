/* The table of the instruction set being compiled. */
#include "kernels/install.h"

#include "kernels/vec.h"

void ABR_ISA(abr_kernels_install)(abr_kernels *k)
{
    k->name = ABR_ISA_NAME;
    k->lanes = ABR_LANES;
    k->panel = ABR_PANEL_VECTORS * ABR_LANES;
    ABR_ISA(abr_install_gemm)(k);
    ABR_ISA(abr_install_window)(k);
    ABR_ISA(abr_install_winograd)(k);
    ABR_ISA(abr_install_elementwise)(k);
    ABR_ISA(abr_install_rows)(k);
    ABR_ISA(abr_install_pixels)(k);
    ABR_ISA(abr_install_cached)(k);
    ABR_ISA(abr_install_qgemm)(k);
    ABR_ISA(abr_install_qwindow)(k);
    ABR_ISA(abr_install_qelementwise)(k);
}
